#include "host/settings.h"

#include "base/file.h"
#include "base/text.h"

/* Stops at the line, because the kernel makes files such as /proc/cpuinfo as they are read. */
char *host_field(const struct host *host, const char *path, const char *key)
{
	cleanup_free char *full_path = host_path(host, "%s", path);
	cleanup_fclose FILE *file = fopen(full_path, "re");
	cleanup_free char *line = NULL;
	size_t room = 0;

	while (file && getline(&line, &room, file) > 0) {
		const char *value;

		if (!starts_with(line, key))
			continue;
		value = line + strlen(key);
		value += strspn(value, " \t:");
		return xstrndup(value, strcspn(value, "\n"));
	}
	return NULL;
}

char *host_line(const struct host *host, const char *path)
{
	return host_field(host, path, "");
}

bool host_number(const struct host *host, const char *path, int64_t *number)
{
	cleanup_free char *full_path = host_path(host, "%s", path);

	return file_read_number(full_path, number);
}

char *host_text(const struct host *host, const char *path, struct arena *arena)
{
	cleanup_free char *full_path = host_path(host, "%s", path);
	cleanup_buffer struct buffer text = { 0 };

	error_free(file_read(full_path, &text));
	return arena_strdup(arena, buffer_text(&text));
}
