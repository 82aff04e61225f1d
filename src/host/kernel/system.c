#include "host/kernel/system.h"

#include "base/text.h"
#include "host/settings.h"

const char *system_release(const struct host *host, struct arena *arena)
{
	char *release = host_text(host, "/proc/sys/kernel/osrelease", arena);

	release[strcspn(release, "\n")] = '\0';
	return release;
}

bool system_is_like(const struct host *host, const char *distribution)
{
	cleanup(arena_free) struct arena arena = { 0 };
	char *rest = host_text(host, "/etc/os-release", &arena);

	for (const char *line; (line = strsep(&rest, "\n"));)
		if (starts_with(line, "ID") && strstr(line, distribution))
			return true;
	return false;
}
