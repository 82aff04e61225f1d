#include "sym/debuginfod.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <unistd.h>

/* Loaded only when needed, because it brings in curl and a TLS library, which slow every start. */
#define LIBRARY "libdebuginfod.so.1"

struct client_calls {
	void *(*begin)(void);
	void (*set_progressfn)(void *client, int (*progress)(void *client, long received, long size));
	int (*find_debuginfo)(void *client, const unsigned char *id, int id_size, char **path);
	int (*find_source)(void *client, const unsigned char *id, int id_size, const char *name, char **path);
	void (*end)(void *client);
};

struct fetch {
	struct client_calls calls;
	void *client;
	struct build_id id;
	char *source;
	pthread_t thread;

	atomic_bool is_remote, is_cancelled, has_ended;
	atomic_long received, size;
	char *path; /* these two are the thread's until it has ended */
	int failure;
};

static _Thread_local struct fetch *own_fetch;

bool debuginfod_enabled(void)
{
	const char *urls = getenv("DEBUGINFOD_URLS");

	return urls && *urls;
}

static bool load_library(struct client_calls *calls)
{
	void *library = dlopen(LIBRARY, RTLD_LAZY);

	if (!library)
		return false;
	calls->begin = dlsym(library, "debuginfod_begin");
	calls->set_progressfn = dlsym(library, "debuginfod_set_progressfn");
	calls->find_debuginfo = dlsym(library, "debuginfod_find_debuginfo");
	calls->find_source = dlsym(library, "debuginfod_find_source");
	calls->end = dlsym(library, "debuginfod_end");
	return calls->begin && calls->set_progressfn && calls->find_debuginfo && calls->find_source && calls->end;
}

/* The library calls it at least once a second, but not for a file that it has cached. */
static int note_progress(void *client, long received, long size)
{
	(void)client;
	own_fetch->received = MAX(received, 0);
	own_fetch->size = MAX(size, 0);
	own_fetch->is_remote = true;
	return own_fetch->is_cancelled;
}

static void *run(void *context)
{
	struct fetch *fetch = own_fetch = context;
	/* A size of 0 says that the ID is in hexadecimal. */
	const unsigned char *id = (const unsigned char *)fetch->id.hex;
	int fd = fetch->source ? fetch->calls.find_source(fetch->client, id, 0, fetch->source, &fetch->path)
			       : fetch->calls.find_debuginfo(fetch->client, id, 0, &fetch->path);

	fetch->failure = MAX(-fd, 0);
	close_indirect(&fd);
	fetch->has_ended = true;
	return NULL;
}

static void fetch_free(struct fetch *fetch)
{
	if (fetch->client)
		fetch->calls.end(fetch->client);
	free(fetch->source);
	free(fetch);
}

/* Signals are for the main thread. */
static int start_thread(struct fetch *fetch)
{
	sigset_t all, before;
	int code;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	code = pthread_create(&fetch->thread, NULL, run, fetch);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return code;
}

struct error *fetch_begin(const struct build_id *id, const char *source, struct fetch **begun)
{
	struct fetch *fetch = xcalloc(1, sizeof(*fetch));
	int code;

	fetch->client = load_library(&fetch->calls) ? fetch->calls.begin() : NULL;
	if (!fetch->client) {
		fetch_free(fetch);
		return error_new("DEBUGINFOD_URLS is set, but " LIBRARY " cannot be loaded: %s",
				 dlerror() ?: "its client does not start");
	}
	fetch->id = *id;
	fetch->source = source ? xstrdup(source) : NULL;
	fetch->calls.set_progressfn(fetch->client, note_progress);
	code = start_thread(fetch);
	if (code) {
		fetch_free(fetch);
		return error_os(code, "cannot start a thread for debuginfod");
	}
	*begun = fetch;
	return NULL;
}

struct fetch_state fetch_look(const struct fetch *fetch)
{
	bool has_ended = fetch->has_ended;

	return (struct fetch_state){ fetch->is_remote, has_ended, fetch->received, fetch->size };
}

void fetch_cancel(struct fetch *fetch)
{
	fetch->is_cancelled = true;
}

/* The caller frees it. */
static char *cache_folder(void)
{
	const char *chosen = getenv("DEBUGINFOD_CACHE_PATH"), *caches = getenv("XDG_CACHE_HOME");
	const char *home = getenv("HOME") ?: "";
	cleanup_free char *old = xasprintf("%s/.debuginfod_client_cache", home);

	if (chosen)
		return xstrdup(chosen);
	if (!access(old, F_OK))
		return take(old);
	return caches && *caches ? xasprintf("%s/debuginfod_client", caches)
				 : xasprintf("%s/.cache/debuginfod_client", home);
}

/*
 * elfutils 0.188 takes a cancelled fetch for a file that no server has, and notes that with an empty file. For ten
 * minutes no tool would ask again.
 */
static void forget_misses(const struct build_id *id)
{
	cleanup_free char *cache = cache_folder(), *path = xasprintf("%s/%s", cache, id->hex);
	DIR *folder = opendir(path);
	struct stat status;

	if (!folder)
		return;
	for (const struct dirent *entry; (entry = readdir(folder));)
		if (!fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) && S_ISREG(status.st_mode) &&
		    !status.st_size)
			unlinkat(dirfd(folder), entry->d_name, 0);
	closedir(folder);
}

char *fetch_end(struct fetch *fetch, int *failure)
{
	char *path;

	pthread_join(fetch->thread, NULL);
	if (fetch->failure && fetch->is_cancelled) {
		forget_misses(&fetch->id);
		fetch->failure = EINTR;
	}
	*failure = fetch->failure;
	path = fetch->failure ? NULL : fetch->path;
	fetch_free(fetch);
	return path;
}
