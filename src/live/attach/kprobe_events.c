#include "live/attach/kprobe_events.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "host/kernel/mounts.h"
#include "live/process/handover.h"
#include "live/process/signals.h"

#define DEFINITIONS "kprobe_events"
#define GROUP "lbrtrace"
#define PROBES_WORTH_AWAITING 40
#define LINKS_WORTH_AWAITING 12

/*
 * A run holds a lock on one byte of the definitions file, and its events are named after that byte. The lock ends with
 * the process, and unlike a pid it means the same in every namespace.
 */
static struct flock lock_for(uint32_t token)
{
	return (struct flock){ .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = token, .l_len = 1 };
}

static struct error *open_definitions(const struct host *host, int *tracefs, int *definitions)
{
	struct error *error = tracefs_open(host, tracefs);

	if (error)
		return error;
	/* O_TRUNC would remove everyone's probes. */
	*definitions = openat(*tracefs, DEFINITIONS, O_WRONLY | O_APPEND | O_CLOEXEC);
	return *definitions < 0 ? error_os(errno, "cannot write to " DEFINITIONS " in tracefs") : NULL;
}

printf_like(2, 3) static int command(int definitions, const char *format, ...)
{
	cleanup_free char *line = xformatted(format);

	return write_all(definitions, line, strlen(line));
}

struct error *kprobe_events_open(struct kprobe_events *events, const struct host *host)
{
	cleanup_close int tracefs = -1;
	cleanup_close int definitions = -1;
	uint32_t token = 0;
	struct flock lock;
	struct error *error;

	if (*events->owner)
		return NULL;
	if (getrandom(&token, sizeof(token), GRND_INSECURE) < 0)
		token = monotonic_ns();
	lock = lock_for(token);
	error = open_definitions(host, &tracefs, &definitions);
	if (error)
		return error;
	if (fcntl(definitions, F_OFD_SETLK, &lock))
		return error_os(errno, "cannot lock " DEFINITIONS);
	*events = (struct kprobe_events){ .tracefs = take_fd(&tracefs), .definitions = take_fd(&definitions) };
	(void)snprintf(events->owner, sizeof(events->owner), "_%d_%" PRIu32, getpid(), token);
	return NULL;
}

static char *path_name(const struct kprobe_events *events)
{
	return xasprintf(GROUP "/path%s", events->owner);
}

static char *return_name(const struct kprobe_events *events, uint32_t index)
{
	return xasprintf(GROUP "/return%" PRIu32 "%s", index, events->owner);
}

int kprobe_events_add_path(struct kprobe_events *events, uint64_t offset_from_text)
{
	cleanup_free char *name = path_name(events);
	/* Under one name, the kernel takes all bare addresses for the same probe. */
	int code = command(events->definitions, "p:%s _text+%" PRIu64 "\n", name, offset_from_text);

	if (!code)
		vec_push(&events->path_probes, offset_from_text);
	return code;
}

static struct error *link_event(const struct kprobe_events *events, const char *name, struct linking linking,
				uint64_t cookie)
{
	cleanup_free char *path = xasprintf("events/%s/id", name);
	cleanup_buffer struct buffer id = { 0 };
	struct error *error = file_read_at(events->tracefs, path, &id);
	struct perf_event_attr attributes = { .type = PERF_TYPE_TRACEPOINT };

	if (error)
		return error;
	attributes.config = strtoull(id.bytes, NULL, 10);
	return perf_event_link(linking, &attributes, -1, cookie);
}

struct error *kprobe_events_link_path(const struct kprobe_events *events, struct linking linking)
{
	cleanup_free char *name = path_name(events);

	return link_event(events, name, linking, 0);
}

struct error *kprobe_events_link_return(struct kprobe_events *events, struct linking linking, uint64_t address,
					uint32_t calls, uint64_t cookie)
{
	cleanup_free char *name = return_name(events, events->return_probes);
	int code = command(events->definitions, "r%" PRIu32 ":%s %#" PRIx64 "\n", calls, name, address);

	if (code)
		return error_os(code, "the kernel refuses a return probe");
	events->return_probes++;
	return link_event(events, name, linking, cookie);
}

static uint64_t missed_in_tracefs(const struct kprobe_events *events)
{
	cleanup_buffer struct buffer profile = { 0 };
	uint64_t missed = 0;
	char *rest;

	if (!*events->owner)
		return 0;
	error_free(file_read_at(events->tracefs, "kprobe_profile", &profile));
	rest = profile.bytes;
	/* Each line has a name, the hits and the misses. */
	for (const char *line; (line = strsep(&rest, "\n"));)
		if (strstr(line, events->owner) && strrchr(line, ' '))
			missed += strtoull(strrchr(line, ' '), NULL, 10);
	return missed;
}

/* The two overlap: links tell nothing before Linux 6.7, and tracefs knows only the probes defined there. */
uint64_t kprobe_events_missed(const struct kprobe_events *events, const fd_vec *links)
{
	uint64_t by_links = 0, in_tracefs = missed_in_tracefs(events);

	vec_each (link, links)
		by_links += link_missed(*link);
	return MAX(by_links, in_tracefs);
}

/* Frees `name`. */
static void remove_event(const struct kprobe_events *events, char *name, const struct log *log)
{
	int code = command(events->definitions, "-:%s\n", name);

	if (code)
		log_notice(log, "the disarmed probes %s stay until the next run: %s", name, strerror(code));
	free(name);
}

static void remove_return_probes(const struct kprobe_events *events, const struct log *log)
{
	for (uint32_t index = 0; index < events->return_probes; index++)
		remove_event(events, return_name(events, index), log);
}

/* One command for all would keep every other tracer out of tracefs until the end. */
static void remove_path_probes_one_by_one(const struct kprobe_events *events)
{
	cleanup_free char *name = path_name(events);

	vec_each (offset, &events->path_probes)
		remove_event(events, xasprintf("%s _text+%" PRIu64, name, *offset), NULL);
}

/* The kernel waits for grace periods at each. The child keeps the lock, so no sweep takes them for a dead run's. */
static bool remove_in_background(const struct kprobe_events *events, fd_vec *links, const struct log *log)
{
	size_t hooks = links->count;
	pid_t child;

	if (!stop_signal() ||
	    (events->path_probes.count <= PROBES_WORTH_AWAITING && links->count <= LINKS_WORTH_AWAITING))
		return false;
	child = hand_over(links, *events->owner ? events->definitions : -1);
	if (!child) {
		links_close(links, NULL);
		remove_path_probes_one_by_one(events);
		remove_return_probes(events, NULL);
		_exit(0);
	}
	if (child > 0 && hooks)
		log_notice(log, "%zu hooks are switched off; process %d removes them, as fast as the kernel allows",
			   hooks, child);
	else if (child > 0)
		log_notice(log, "%zu probes are disarmed; process %d removes them, as fast as the kernel allows",
			   events->path_probes.count, child);
	return child > 0;
}

static void remove_now(const struct kprobe_events *events, const struct log *log)
{
	if (events->path_probes.count)
		remove_event(events, path_name(events), log);
	remove_return_probes(events, log);
}

void kprobe_events_close(struct kprobe_events *events, fd_vec *links, const struct log *log)
{
	bool is_handed_over;

	/* That disarms all path probes at once. */
	if (events->path_probes.count)
		links_close(links, log);
	is_handed_over = remove_in_background(events, links, log);
	links_close(links, log);
	if (!*events->owner)
		return;
	if (!is_handed_over)
		remove_now(events, log);
	vec_free(&events->path_probes);
	close_indirect(&events->definitions);
	close_indirect(&events->tracefs);
	*events = (struct kprobe_events){ 0 };
}

/* `name` begins with its colon. */
static bool is_ours(const char *name)
{
	return (starts_with(name, ":" GROUP "/path_") || starts_with(name, ":" GROUP "/return")) && strchr(name, '_');
}

static bool owner_is_gone(int definitions, const char *name)
{
	struct flock lock = lock_for(strtoul(strrchr(name, '_') + 1, NULL, 10));

	return !fcntl(definitions, F_OFD_GETLK, &lock) && lock.l_type == F_UNLCK;
}

void kprobe_events_sweep(struct host *host)
{
	cleanup_close int tracefs = -1;
	cleanup_close int definitions = -1;
	cleanup_buffer struct buffer text = { 0 };
	struct error *error =
		open_definitions(host, &tracefs, &definitions) ?: file_read_at(tracefs, DEFINITIONS, &text);
	const char *previous = "";
	char *rest = text.bytes;

	error_free(error);
	for (char *line; !error && (line = strsep(&rest, "\n"));) {
		const char *name = strchrnul(strsep(&line, " "), ':');

		if (!is_ours(name) || !strcmp(name, previous))
			continue;
		previous = name;
		if (owner_is_gone(definitions, name) && !command(definitions, "-%s\n", name))
			log_notice(host->log, "removed the probes that a killed run had left (%s)", name + 1);
	}
}
