/* A temporary directory to work in, and shell commands that fill it. */
#pragma once

#include <unistd.h>

#include "unit.h"

static inline printf_like(1, 2) void shell(const char *format, ...)
{
	cleanup_free char *command = xformatted(format);

	if (system(command)) /* NOLINT(cert-env33-c) */
		fail_msg("failed: %s", command);
}

static inline void write_text(const char *path, const char *text)
{
	cleanup_fclose FILE *file = fopen(path, "w");

	assert_non_null(file);
	fputs(text, file);
}

static inline int enter_scratch(void **state)
{
	char path[] = "/tmp/lbrtrace-test-XXXXXX";

	unsetenv("DEBUGINFOD_URLS");
	if (!mkdtemp(path))
		return -1;
	*state = xstrdup(path);
	return chdir(path);
}

static inline int leave_scratch(void **state)
{
	shell("rm -r %s", (const char *)*state);
	free(*state);
	return chdir("/");
}
