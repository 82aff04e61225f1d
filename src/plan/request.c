#include "plan/request.h"

#include <errno.h>
#include <signal.h>
#include <time.h>

#include "base/clock.h"

struct match_request request_for_matching(const struct request *request)
{
	return (struct match_request){
		.words = &request->targets,
		.comms = &request->tasks.comms,
		.viewpoint = request->tasks.pids.count ? (pid_t)request->tasks.pids.items[0] : 0,
		.hooks_exits = request->capture.mode != MODE_ENTRY,
		.reads_strings = capture_shows_calls(&request->capture),
		.reads_errno = request->capture.errors.enabled || request->paths.why,
		.needs_all_symbols =
			request->paths.source != SOURCE_NONE || request->tree_depth || request->capture.tracks_packets,
	};
}

struct error *request_check_pids(const struct request *request)
{
	vec_each (pid, &request->tasks.pids)
		if (kill((pid_t)*pid, 0) && errno == ESRCH)
			return error_fix(error_new("there is no process %d", (int)*pid), "check --filter-pid with ps");
	return NULL;
}

struct session session_for(const struct request *request)
{
	struct session session = { .filter = request->paths.branch_filter };
	struct timespec now;
	struct tm local;

	session.keeps_every_branch = request->paths.continuous;
	session.has_trees = request->tree_depth;
	session.asked_why = request->paths.why;
	clock_gettime(CLOCK_REALTIME, &now);
	session.realtime_offset_ns = (int64_t)(now.tv_sec * NS_PER_SECOND + now.tv_nsec - monotonic_ns());
	session.utc_offset_seconds = localtime_r(&now.tv_sec, &local) ? local.tm_gmtoff : 0;
	return session;
}

bool request_reads_packets(const struct request *request)
{
	return capture_filters_packets(&request->capture) || request->capture.packet_summary ||
	       request->targets.xdp_interfaces.count || request->targets.tc_interfaces.count;
}

void request_free(struct request *request)
{
	target_words_free(&request->targets);
	vec_free(&request->paths.followed);
	vec_free(&request->capture.filters);
	vec_free(&request->capture.packet_filters);
	vec_free(&request->capture.values);
	vec_free(&request->capture.keys);
	vec_free(&request->tasks.pids);
	vec_free(&request->tasks.comms);
	vec_free(&request->capture.errors.codes);
}
