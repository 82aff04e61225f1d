/* A made-up /proc and /sys in a temporary folder. The state of a test is its `struct host`. */
#pragma once

#include <ftw.h>
#include <sys/stat.h>

#include "host/host.h"
#include "unit.h"

#define machine_test(test) cmocka_unit_test_setup_teardown(test, machine_create, machine_destroy)

static inline int machine_create(void **state)
{
	struct host *host = xcalloc(1, sizeof(*host));

	host->root = mkdtemp(xstrdup("/tmp/lbrtrace-machine-XXXXXX"));
	*state = host;
	return !host->root;
}

static inline int machine_remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
	return remove(path);
}

static inline int machine_destroy(void **state)
{
	cleanup_free struct host *host = *state;
	cleanup_free char *root = (char *)host->root;

	host_close(host);
	return nftw(root, machine_remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

static inline void machine_write(const struct host *host, const char *path, const char *text)
{
	cleanup_free char *full_path = host_path(host, "%s", path);
	cleanup_fclose FILE *file = NULL;

	for (char *slash = full_path + strlen(host->root); (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		mkdir(full_path, 0700);
		*slash = '/';
	}
	file = fopen(full_path, "we");
	assert_non_null(file);
	fputs(text, file);
}
