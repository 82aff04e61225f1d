#include "host/host.h"

#include "base/file.h"
#include "base/text.h"
#include "host/bpf/programs.h"
#include "host/downloads.h"
#include "host/facts.h"
#include "host/features.h"
#include "host/kernel/builds.h"
#include "host/kernel/lines.h"
#include "host/kernel/memory.h"
#include "host/kernel/symbols.h"
#include "host/kernel/text.h"
#include "host/kernel/types.h"
#include "host/provider.h"
#include "host/source_text.h"
#include "host/user/objects.h"

void host_close(struct host *host)
{
	vec_free(&host->ftrace_sites);
	facts_close(host->facts);
	own_catalog_close(take(host->catalog));
	kprobe_sites_close(take(host->kprobes));
	source_texts_close(take(host->sources));
	features_close(take(host->features));
	kernel_lines_close(take(host->lines));
	kernel_builds_close(take(host->builds));
	kernel_symbols_close(take(host->symbols));
	user_objects_close(take(host->objects));
	programs_close(take(host->programs));
	kernel_memory_close(take(host->memory));
	kernel_types_close(take(host->types));
	downloads_close(take(host->downloads));
}

char *host_path(const struct host *host, const char *format, ...)
{
	cleanup_free char *path = xformatted(format);

	return xasprintf("%s%s", host->root, path);
}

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
