#include "host/kernel/builds.h"

#include <dirent.h>

#include "base/file.h"
#include "base/text.h"
#include "host/kernel/symbols.h"
#include "sym/kallsyms.h"

/* Code that grows moves all that follows it, so a few functions stand for the rest. */
#define FUNCTIONS_SAMPLED 128

typedef vec(struct landmark) landmark_vec;

struct kernel_builds {
	const struct build *vmlinux;
	vec(const struct build *) modules;
	unsigned int module_changes; /* after another, a name may be another build at another address */
	struct arena arena;
};

static void read_build_id(const char *path, struct build_id *id)
{
	cleanup_buffer struct buffer notes = { 0 };

	error_free(file_read(path, &notes));
	build_id_from_notes(notes.bytes, notes.size, id);
}

static struct landmarks keep(struct arena *arena, const landmark_vec *landmarks)
{
	return (struct landmarks){ vec_keep(arena, landmarks), landmarks->count };
}

static struct landmarks module_sections(struct host *host, const char *module, struct arena *arena)
{
	cleanup_free char *path = host_path(host, "/sys/module/%s/sections", module);
	cleanup_vec landmark_vec sections = { 0 };
	DIR *folder = opendir(path);

	if (!folder)
		return (struct landmarks){ 0 };
	for (const struct dirent *entry; (entry = readdir(folder));) {
		cleanup_free char *file = xasprintf("/sys/module/%s/sections/%s", module, entry->d_name);
		cleanup_free char *text = host_line(host, file);
		uint64_t address = text ? strtoull(text, NULL, 16) : 0;

		if (address)
			vec_push(&sections, { arena_strdup(arena, entry->d_name), address });
	}
	closedir(folder);
	return keep(arena, &sections);
}

/* The name of a clone or a cold part is not that in the debug symbols. */
static bool is_landmark(const struct symbol *function)
{
	return !function->module && !strchr(function->name, '.');
}

static struct landmarks sample_functions(struct host *host, struct arena *arena)
{
	cleanup_vec landmark_vec sample = { 0 };
	struct symbol_list functions = { 0 };
	size_t count = 0, step;

	error_free(kernel_functions(host, &functions));
	for (size_t i = 0; i < functions.count; i++)
		count += is_landmark(&functions.items[i]);
	step = count / FUNCTIONS_SAMPLED + 1;
	for (const struct symbol *function = functions.items; count; function++)
		if (is_landmark(function) && --count % step == 0)
			vec_push(&sample, { function->name, function->start });
	return keep(arena, &sample);
}

/* The releases of Debian and Ubuntu can say 6.1.0 for any 6.1, but both tell the true version elsewhere. */
static const char *running_version(const struct host *host, const char *release, struct arena *arena)
{
	const char *debian = strstr(host_text(host, "/proc/sys/kernel/version", arena), "Debian ");
	const char *ubuntu = strrchr(host_text(host, "/proc/version_signature", arena), ' ');
	const char *version = debian ? debian + strlen("Debian ") : ubuntu ? ubuntu + 1 : release;
	int length = series_length(version);

	if (!length)
		return "";
	return arena_printf(arena, "%.*s.%lu", length, version,
			    version[length] == '.' ? strtoul(version + length + 1, NULL, 10) : 0);
}

static const char *distribution_of(const struct host *host)
{
	static const char *const families[][2] = {
		{ "ubuntu", "ubuntu" }, { "debian", "debian" }, { "fedora", "fedora" },
		{ "rhel", "fedora" },	{ "suse", "suse" },
	};

	for (size_t i = 0; i < COUNT_OF(families); i++)
		if (system_is_like(host, families[i][0]))
			return families[i][1];
	return "";
}

static const struct build *describe_vmlinux(struct host *host, struct arena *arena)
{
	cleanup_free char *notes = host_path(host, "/sys/kernel/notes");
	struct build *build = arena_new(arena, struct build);
	const struct landmark text = { ".text", kernel_text_start(host) };

	read_build_id(notes, &build->id);
	if (text.address)
		build->sections = (struct landmarks){ arena_memdup(arena, &text, sizeof(text)), 1 };
	build->functions = sample_functions(host, arena);
	build->release = system_release(host, arena);
	build->version = running_version(host, build->release, arena);
	build->distribution = distribution_of(host);
	return build;
}

static const struct build *describe_module(struct host *host, const char *module, struct arena *arena)
{
	struct build *build = arena_new(arena, struct build);
	char *name = arena_strdup(arena, module);
	cleanup_free char *notes = NULL;

	for (char *dash = name; (dash = strchr(dash, '-'));)
		*dash = '_';
	notes = host_path(host, "/sys/module/%s/notes/.note.gnu.build-id", name);
	*build = (struct build){ .name = name, .sections = module_sections(host, name, arena) };
	read_build_id(notes, &build->id);
	return build;
}

const struct build *kernel_build(struct host *host, const char *module)
{
	struct kernel_builds *builds = host->builds = host->builds ?: xcalloc(1, sizeof(*builds));

	if (!module) {
		builds->vmlinux = builds->vmlinux ?: describe_vmlinux(host, &builds->arena);
		return builds->vmlinux;
	}
	if (builds->module_changes != kernel_module_changes(host))
		builds->modules.count = 0;
	builds->module_changes = kernel_module_changes(host);
	vec_each (known, &builds->modules)
		if (module_names_equal((*known)->name, module, SIZE_MAX))
			return *known;
	return *vec_push(&builds->modules, describe_module(host, module, &builds->arena));
}

void kernel_builds_close(struct kernel_builds *builds)
{
	if (!builds)
		return;
	vec_free(&builds->modules);
	arena_free(&builds->arena);
	free(builds);
}
