#include "sym/debuginfod.h"

#include <dlfcn.h>
#include <unistd.h>

/* Loaded only when needed, because it brings in curl and a TLS library, which slow every start. */
#define LIBRARY "libdebuginfod.so.1"

struct client_calls {
	void *(*begin)(void);
	int (*find_debuginfo)(void *client, const unsigned char *id, int id_size, char **path);
	int (*find_source)(void *client, const unsigned char *id, int id_size, const char *name, char **path);
	void (*end)(void *client);
};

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
	calls->find_debuginfo = dlsym(library, "debuginfod_find_debuginfo");
	calls->find_source = dlsym(library, "debuginfod_find_source");
	calls->end = dlsym(library, "debuginfod_end");
	return calls->begin && calls->find_debuginfo && calls->find_source && calls->end;
}

static struct error *no_client(void)
{
	return error_new("DEBUGINFOD_URLS is set, but " LIBRARY " cannot be loaded: %s",
			 dlerror() ?: "its client does not start");
}

struct error *debuginfod_fetch(const struct build_id *id, const char *object, const struct log *log, char **path)
{
	struct client_calls calls;
	void *client = load_library(&calls) ? calls.begin() : NULL;
	int fd;

	if (!client)
		return no_client();
	log_notice(log,
		   "downloading the debug symbols of %s unless they are cached; unset DEBUGINFOD_URLS to skip this",
		   object);
	/* A size of 0 says that the ID is in hexadecimal. */
	fd = calls.find_debuginfo(client, (const unsigned char *)id->hex, 0, path);
	calls.end(client);
	if (fd < 0)
		return error_os(-fd, "debuginfod has no debug symbols for %s", object);
	close(fd);
	return NULL;
}

struct error *debuginfod_fetch_source(const struct build_id *id, const char *name, const struct log *log, char **path)
{
	struct client_calls calls;
	void *client = load_library(&calls) ? calls.begin() : NULL;
	int fd;

	if (!client)
		return no_client();
	log_debug(log, "asking debuginfod for %s", name);
	fd = calls.find_source(client, (const unsigned char *)id->hex, 0, name, path);
	calls.end(client);
	if (fd < 0)
		return error_os(-fd, "cannot get %s from debuginfod", name);
	close(fd);
	return NULL;
}
