#include "host/downloads.h"

#include <poll.h>
#include <signal.h>

#include "base/clock.h"
#include "base/text.h"
#include "sym/debuginfod.h"

#define RUNNING_MAX 16
#define TICK_MS 5
/* A look into the cache takes far less. */
#define CACHE_PATIENCE_NS NS_PER_SECOND
/* A line that is rewritten in place would be torn by the events. */
#define NOTICE_INTERVAL_NS (5 * NS_PER_SECOND)

struct download {
	struct build_id id;
	char *source; /* NULL for a debug file */
	char *title;
	struct fetch *fetch; /* NULL once it has ended */
	char *path;
	int failure;
	bool is_announced, was_awaited;
	uint64_t next_report_ns;
	struct download *next;
};

struct downloads {
	struct download *newest;
	unsigned int running, ended;
	bool told_of_source;
};

static const struct log *log_of(const struct host *host)
{
	return host->download_log ?: host->log;
}

static bool can_wait(const struct host *host)
{
	return !host->cannot_wait || !host->cannot_wait();
}

static char *describe_progress(const struct download *download)
{
	struct fetch_state state = fetch_look(download->fetch);
	bool is_large = MAX(state.size, state.received) >= 10 << 20;
	unsigned long long received = state.received >> (is_large ? 20 : 10), size = state.size >> (is_large ? 20 : 10);
	const char *unit = is_large ? "MiB" : "KiB";

	if (!state.received)
		return xasprintf("downloading %s: waiting for the server", download->title);
	if (!state.size)
		return xasprintf("downloading %s: %llu %s", download->title, received, unit);
	return xasprintf("downloading %s: %llu of %llu %s", download->title, received, size, unit);
}

static void report_progress(const struct host *host, struct download *download, bool is_beside)
{
	cleanup_free char *text = NULL;

	if (monotonic_ns() < download->next_report_ns)
		return;
	download->next_report_ns = monotonic_ns() + (is_beside ? NOTICE_INTERVAL_NS : NS_PER_SECOND);
	text = describe_progress(download);
	(is_beside ? log_notice : log_progress)(log_of(host), "%s", text);
}

static void end(struct host *host, struct download *download)
{
	download->path = fetch_end(take(download->fetch), &download->failure);
	host->downloads->running--;
	host->downloads->ended += download->was_awaited;
	if (download->path && download->is_announced)
		log_notice(log_of(host), "downloaded %s", download->title);
}

/* Holds back the signals that would end lbrtrace or its run, so that a download can clean up first. */
static void hold_stop_signals(sigset_t *held, sigset_t *before)
{
	static const int signals[] = { SIGINT, SIGTERM, SIGHUP };
	struct sigaction action;

	sigemptyset(held);
	pthread_sigmask(SIG_BLOCK, NULL, before);
	for (size_t i = 0; i < COUNT_OF(signals); i++)
		if (!sigaction(signals[i], NULL, &action) && action.sa_handler != SIG_IGN &&
		    !sigismember(before, signals[i]))
			sigaddset(held, signals[i]);
	pthread_sigmask(SIG_BLOCK, held, NULL);
}

static bool any_is_pending(const sigset_t *held)
{
	sigset_t pending;

	sigemptyset(&pending);
	sigpending(&pending);
	sigandset(&pending, &pending, held);
	return !sigisemptyset(&pending);
}

static void wait_for(struct host *host, struct download *download)
{
	sigset_t held, before;

	hold_stop_signals(&held, &before);
	download->next_report_ns = monotonic_ns() + NS_PER_SECOND;
	while (!fetch_look(download->fetch).has_ended) {
		if (any_is_pending(&held) || !can_wait(host)) {
			fetch_cancel(download->fetch);
			break;
		}
		report_progress(host, download, false);
		poll(NULL, 0, TICK_MS);
	}
	log_progress_end(log_of(host));
	end(host, download);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}

/* So that a cached file is there for the very first event. */
static struct fetch_state wait_for_cache(const struct download *download)
{
	uint64_t deadline = monotonic_ns() + CACHE_PATIENCE_NS;
	struct fetch_state state = fetch_look(download->fetch);

	for (; !state.has_ended && !state.is_remote && monotonic_ns() < deadline; state = fetch_look(download->fetch))
		poll(NULL, 0, 1);
	return state;
}

static void leave_running(struct host *host, struct download *download)
{
	download->was_awaited = true;
	download->next_report_ns = monotonic_ns() + NOTICE_INTERVAL_NS;
	download->is_announced = !download->source;
	if (!download->source)
		log_notice(log_of(host), "downloading %s beside the trace; until then, events lack those lines",
			   download->title);
	else if (!host->downloads->told_of_source)
		log_notice(log_of(host),
			   "downloading source files beside the trace; until then, events lack their text");
	host->downloads->told_of_source |= download->source != NULL;
}

static void follow_new(struct host *host, struct download *download)
{
	struct fetch_state state = wait_for_cache(download);

	if (!state.has_ended && !can_wait(host)) {
		leave_running(host, download);
		return;
	}
	download->is_announced = !download->source && (state.is_remote || !state.has_ended);
	if (download->is_announced)
		log_notice(log_of(host), "downloading %s; unset DEBUGINFOD_URLS to skip this", download->title);
	wait_for(host, download);
}

static struct download *find(const struct downloads *downloads, const struct build_id *id, const char *source)
{
	for (struct download *download = downloads->newest; download; download = download->next)
		if (text_equal(download->id.hex, id->hex) && text_equal(download->source, source))
			return download;
	return NULL;
}

static struct error *obtain(struct host *host, const struct build_id *id, const char *source, const char *title,
			    const char **path)
{
	struct downloads *downloads = host->downloads = host->downloads ?: xcalloc(1, sizeof(*downloads));
	struct download *download;

	downloads_tend(host);
	download = find(downloads, id, source);
	if (!download && downloads->running < RUNNING_MAX) {
		struct fetch *fetch = NULL;
		struct error *error = fetch_begin(id, source, &fetch);

		if (error)
			return error;
		log_debug(log_of(host), "asking debuginfod for %s", title);
		download = xmalloc(sizeof(*download));
		*download = (struct download){ *id, source ? xstrdup(source) : NULL, xstrdup(title), .fetch = fetch,
					       .next = downloads->newest };
		downloads->newest = download;
		downloads->running++;
		follow_new(host, download);
	}
	if (!download || download->fetch)
		return error_os(EINPROGRESS, "cannot use %s yet", title);
	*path = download->path;
	return download->path ? NULL : error_os(download->failure, "cannot get %s from debuginfod", title);
}

struct error *download_debug_file(struct host *host, const struct build_id *id, const char *object, const char **path)
{
	cleanup_free char *title = xasprintf("the debug symbols of %s", object);

	return obtain(host, id, NULL, title, path);
}

struct error *download_source(struct host *host, const struct build_id *id, const char *name, const char **path)
{
	return obtain(host, id, name, name, path);
}

unsigned int downloads_ended(const struct host *host)
{
	return host->downloads ? host->downloads->ended : 0;
}

void downloads_tend(struct host *host)
{
	if (!host->downloads || !host->downloads->running)
		return;
	for (struct download *download = host->downloads->newest; download; download = download->next) {
		if (!download->fetch)
			continue;
		if (fetch_look(download->fetch).has_ended) {
			end(host, download);
		} else if (can_wait(host)) {
			if (download->is_announced)
				log_notice(log_of(host), "waiting for %s; Ctrl-C goes on without them",
					   download->title);
			wait_for(host, download);
		} else if (download->is_announced) {
			report_progress(host, download, true);
		}
	}
}

void downloads_close(struct downloads *downloads)
{
	if (!downloads)
		return;
	for (struct download *download = downloads->newest; download; download = download->next)
		if (download->fetch)
			fetch_cancel(download->fetch);
	while (downloads->newest) {
		struct download *download = downloads->newest;

		downloads->newest = download->next;
		free(download->fetch ? fetch_end(download->fetch, &download->failure) : download->path);
		free(download->source);
		free(download->title);
		free(download);
	}
	free(downloads);
}
