#include "plan/request.h"

#include <errno.h>
#include <signal.h>
#include <time.h>

#include "base/clock.h"

bool request_has_targets(const struct request *request)
{
	return request->kernel_functions.count || request->programs.count || request->user_functions.count ||
	       request->syscalls.count || request->tracepoints.count || request->raw_tracepoints.count ||
	       request->lsm_hooks.count || request->xdp_interfaces.count || request->tc_interfaces.count ||
	       request->objects.count || request->waits.count;
}

struct error *request_check_pids(const struct request *request)
{
	vec_each (pid, &request->pids)
		if (kill((pid_t)*pid, 0) && errno == ESRCH)
			return error_fix(error_new("there is no process %d", (int)*pid), "check --filter-pid with ps");
	return NULL;
}

struct session session_for(const struct request *request)
{
	struct session session = { .filter = request->branch_filter };
	struct timespec now;
	struct tm local;

	session.keeps_every_branch = request->continuous;
	session.asked_why = request->why;
	clock_gettime(CLOCK_REALTIME, &now);
	session.realtime_offset_ns = (int64_t)(now.tv_sec * NS_PER_SECOND + now.tv_nsec - monotonic_ns());
	session.utc_offset_seconds = localtime_r(&now.tv_sec, &local) ? local.tm_gmtoff : 0;
	return session;
}

void request_free(struct request *request)
{
	vec_free(&request->kernel_functions);
	vec_free(&request->programs);
	vec_free(&request->user_functions);
	vec_free(&request->syscalls);
	vec_free(&request->tracepoints);
	vec_free(&request->raw_tracepoints);
	vec_free(&request->lsm_hooks);
	vec_free(&request->xdp_interfaces);
	vec_free(&request->tc_interfaces);
	vec_free(&request->objects);
	vec_free(&request->excluded);
	vec_free(&request->followed);
	vec_free(&request->filters);
	vec_free(&request->packet_filters);
	vec_free(&request->values);
	vec_free(&request->keys);
	vec_free(&request->waits);
	vec_free(&request->pids);
	vec_free(&request->comms);
	vec_free(&request->errors.codes);
}
