#include "host/system.h"

#include "base/file.h"
#include "base/text.h"

char *system_text(const struct host *host, const char *name, struct arena *arena)
{
	cleanup_free char *path = host_path(host, "%s", name);
	cleanup_buffer struct buffer text = { 0 };

	error_free(file_read(path, &text));
	return arena_strdup(arena, buffer_text(&text));
}

const char *system_release(const struct host *host, struct arena *arena)
{
	char *release = system_text(host, "/proc/sys/kernel/osrelease", arena);

	release[strcspn(release, "\n")] = '\0';
	return release;
}

bool system_is_like(const struct host *host, const char *distribution)
{
	cleanup(arena_free) struct arena arena = { 0 };
	char *rest = system_text(host, "/etc/os-release", &arena);

	for (const char *line; (line = strsep(&rest, "\n"));)
		if (starts_with(line, "ID") && strstr(line, distribution))
			return true;
	return false;
}
