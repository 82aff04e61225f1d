#include "host/kernel/lines.h"

#include <fts.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "host/bpf/programs.h"
#include "host/host.h"
#include "host/kernel/symbols.h"
#include "host/source_text.h"
#include "sym/debug_file.h"
#include "sym/debuginfod.h"
#include "sym/kallsyms.h"

/* Finds the debug file that belongs to the running kernel or to a loaded module. */

struct search {
	const struct host *host;
	const char *module, *release;
	struct build_id id;
	struct debug_file *found;
	struct error *refusal; /* of the first file that exists but will not do */
	struct arena arena;
};

static struct error *read_build_id(struct search *search)
{
	cleanup_free char *path =
		search->module ? host_path(search->host, "/sys/module/%s/notes/.note.gnu.build-id", search->module)
			       : host_path(search->host, "/sys/kernel/notes");
	cleanup_buffer struct buffer notes = { 0 };
	struct error *error = file_read(path, &notes);

	if (!error && !build_id_from_notes(notes.bytes, notes.size, &search->id))
		error = error_new("%s holds no build ID", path);
	return error;
}

static void try_file(struct search *search, const char *path)
{
	if (!search->found && !access(path, F_OK))
		search->refusal = error_first(search->refusal, debug_file_open(path, &search->id, &search->found));
}

static void try_variants(struct search *search, const char *stem)
{
	static const char *const suffixes[] = { "", ".debug", ".xz", ".zst", ".gz" };

	for (size_t i = 0; i < COUNT_OF(suffixes); i++)
		try_file(search, arena_printf(&search->arena, "%s%s", stem, suffixes[i]));
}

static void search_vmlinux(struct search *search)
{
	static const char *const places[][2] = {
		{ "/usr/lib/debug/boot/vmlinux-", "" },
		{ "/usr/lib/debug/lib/modules/", "/vmlinux" },
		{ "/usr/lib/debug/usr/lib/modules/", "/vmlinux" },
		{ "/boot/vmlinux-", "" },
		{ "/lib/modules/", "/build/vmlinux" },
		{ "/lib/modules/", "/vmlinux" },
		{ "/usr/src/linux-", "/vmlinux" },
	};

	for (size_t i = 0; i < COUNT_OF(places); i++)
		try_variants(search, arena_printf(&search->arena, "%s%s%s%s", search->host->root, places[i][0],
						  search->release, places[i][1]));
}

static bool is_module_file(const char *path, const char *module)
{
	const char *name = basename(path);
	size_t length = strlen(module);

	return module_names_equal(name, module, length) && starts_with(name + length, ".ko");
}

static void search_tree(struct search *search, const char *parent)
{
	char *roots[] = { arena_printf(&search->arena, "%s%s/%s", search->host->root, parent, search->release), NULL };
	FTS *tree =
		search->found ? NULL : fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT, NULL);

	if (!tree)
		return;
	for (const FTSENT *entry; !search->found && (entry = fts_read(tree));)
		if (is_module_file(entry->fts_name, search->module))
			try_file(search, entry->fts_path);
	fts_close(tree);
}

/* Such as "kernel/drivers/block/loop.ko", without the suffix of a compressor; NULL if it is not installed. */
static const char *installed_path(struct search *search)
{
	const char *list = arena_printf(&search->arena, "/lib/modules/%s/modules.dep", search->release);
	char *rest = host_text(search->host, list, &search->arena);

	for (char *line; (line = strsep(&rest, "\n"));) {
		line[strcspn(line, ":")] = '\0';
		if (is_module_file(line, search->module)) {
			basename(line)[strlen(search->module) + strlen(".ko")] = '\0';
			return line;
		}
	}
	return NULL;
}

static void search_module(struct search *search)
{
	const char *vmlinux = search->host->vmlinux, *installed, *built, *modules;
	struct arena *arena = &search->arena;

	search_tree(search, "/usr/lib/debug/lib/modules");
	search_tree(search, "/usr/lib/debug/usr/lib/modules");
	installed = search->found ? NULL : installed_path(search);
	if (!installed)
		return;
	built = starts_with(installed, "kernel/") ? installed + strlen("kernel/") : installed;
	modules = arena_printf(arena, "%s/lib/modules/%s", search->host->root, search->release);
	if (vmlinux)
		try_variants(search, arena_printf(arena, "%.*s%s", (int)(basename(vmlinux) - vmlinux), vmlinux, built));
	try_variants(search, arena_printf(arena, "%s/build/%s", modules, built));
	try_variants(search, arena_printf(arena, "%s/%s", modules, installed));
}

static void search_servers(struct search *search, const char *object)
{
	cleanup_free char *path = NULL;
	struct error *error = debuginfod_fetch(&search->id, object, search->host->log, &path);

	search->refusal = error_first(search->refusal, error);
	if (path)
		try_file(search, path);
}

static const char *install_advice(struct search *search)
{
	if (system_is_like(search->host, "ubuntu"))
		return arena_printf(&search->arena, "install linux-image-%s-dbgsym", search->release);
	if (system_is_like(search->host, "debian"))
		return arena_printf(&search->arena, "install linux-image-%s-dbg", search->release);
	if (system_is_like(search->host, "fedora") || system_is_like(search->host, "rhel"))
		return arena_printf(&search->arena, "install kernel-debuginfo-%s", search->release);
	if (system_is_like(search->host, "suse"))
		return "install kernel-default-debuginfo";
	return "install the kernel's debug symbols";
}

static struct error *search_everywhere(struct search *search)
{
	const char *object = search->module ? arena_printf(&search->arena, "module %s", search->module) : "the kernel";
	struct error *error = read_build_id(search);

	if (error)
		return error_wrap(error, "cannot tell which debug symbols belong to %s", object);
	try_file(search, arena_printf(&search->arena, "%s/usr/lib/debug/.build-id/%.2s/%s.debug", search->host->root,
				      search->id.hex, search->id.hex + 2));
	if (!search->found)
		(search->module ? search_module : search_vmlinux)(search);
	if (!search->found && debuginfod_enabled())
		search_servers(search, object);
	if (search->found)
		return NULL;
	error = search->refusal ? take(search->refusal) : error_new("found no debug symbols for %s", object);
	return error_fix(error, "%s%s", install_advice(search), search->module ? "" : ", or give --vmlinux FILE");
}

static struct error *open_given(struct search *search)
{
	const char *path = search->host->vmlinux;
	struct error *unchecked = read_build_id(search);
	struct error *error = debug_file_open(path, unchecked ? NULL : &search->id, &search->found);

	if (error) {
		error_free(unchecked);
		return error_fix(error, "--vmlinux needs the vmlinux of the running kernel, %s, with debug symbols",
				 search->release);
	}
	if (unchecked)
		log_error(search->host->log, unchecked, "lines are wrong if --vmlinux is from another build");
	return NULL;
}

/* `module` is NULL for vmlinux, else spelled as the kernel does. The error's fix names the package to install. */
static struct error *debug_search(const struct host *host, const char *module, struct debug_file **file)
{
	struct search search = { .host = host, .module = module };
	struct error *error;

	search.release = system_release(host, &search.arena);
	error = !module && host->vmlinux ? open_given(&search) : search_everywhere(&search);
	*file = search.found;
	error_free(search.refusal);
	arena_free(&search.arena);
	return error;
}

#define INLINE_SEARCH_PATIENCE (3 * NS_PER_SECOND)

/* Code of a debug file, and where it is in memory. */
struct placement {
	uint64_t start, size, file_address;
};

/* vmlinux or a module. */
struct object {
	char *module;
	struct debug_file *file;
	struct error *lack; /* why there is no file */
	vec(struct placement) programs;
	bool placed;
	unsigned int module_changes; /* after another, this name may be another build at another address */
};

struct kernel_lines {
	vec(struct object *) objects;
	bool told_of_kernel;
};

static struct object *find_object(struct host *host, const char *module)
{
	unsigned int changes = kernel_module_changes(host);
	struct object *object;

	if (!host->lines)
		host->lines = xcalloc(1, sizeof(*host->lines));
	vec_each (known, &host->lines->objects) {
		const char *name = (*known)->module;

		if (name && module ? (*known)->module_changes == changes && module_names_equal(name, module, SIZE_MAX)
				   : name == module)
			return *known;
	}
	object = xcalloc(1, sizeof(*object));
	object->module_changes = changes;
	object->module = module ? xstrdup(module) : NULL;
	for (char *dash = object->module; dash && (dash = strchr(dash, '-'));)
		*dash = '_';
	object->lack = debug_search(host, object->module, &object->file);
	if (object->file)
		log_debug(host->log, "lines of %s come from %s", module ? module : "the kernel",
			  debug_file_path(object->file));
	vec_push(&host->lines->objects, object);
	return object;
}

/* 0 if it is not loaded, or hidden. */
static uint64_t section_start(struct host *host, const char *module, const char *section)
{
	cleanup_free char *path = NULL;
	cleanup_free char *start = NULL;

	/* KASLR moves all of vmlinux's text by one amount. */
	if (!module)
		return text_equal(section, ".text") ? kernel_text_start(host) : 0;
	path = xasprintf("/sys/module/%s/sections/%s", module, section);
	start = host_line(host, path);
	return start ? strtoull(start, NULL, 16) : 0;
}

/* A kernel without debug symbols seldom has them for modules, and one package holds both. */
static void tell_of_lack(struct host *host, const struct object *object)
{
	cleanup_free char *consequence =
		xasprintf("no source lines for %s", object->module ? object->module : "the kernel");

	if (object->module && host->lines->told_of_kernel)
		log_debug(host->log, "%s: %s", consequence, object->lack->message);
	else
		log_error(host->log, error_copy(object->lack), consequence);
	host->lines->told_of_kernel |= !object->module;
}

static void place_object(struct host *host, struct object *object)
{
	object->placed = true;
	if (!object->file) {
		tell_of_lack(host, object);
		return;
	}
	vec_each (section, debug_file_code(object->file)) {
		uint64_t start = section_start(host, object->module, section->name);

		if (start)
			vec_push(&object->programs, (struct placement){ start, section->size, section->address });
	}
	if (!object->programs.count && object->module)
		log_notice(host->log,
			   "no source lines for %s: cannot read addresses in /sys/module/%s/sections; run lbrtrace "
			   "with sudo",
			   object->module, object->module);
}

bool kernel_line_at(struct host *host, uint64_t address, struct source_line *line)
{
	const struct symbol *symbol = kernel_symbol_at(host, address);
	const struct program_function *function =
		symbol && symbol->kind == SYMBOL_BPF ? program_function_at(host, address) : NULL;
	struct object *object;

	*line = (struct source_line){ 0 };
	if (function)
		return program_line_at(function, address, line);
	if (!symbol || symbol->kind != SYMBOL_KERNEL)
		return false;
	object = find_object(host, symbol->module);
	if (!object->placed)
		place_object(host, object);
	vec_each (placement, &object->programs) {
		uint64_t offset = address - placement->start;

		if (offset < placement->size &&
		    debug_file_line_at(object->file, placement->file_address + offset, line)) {
			line->function = line->function ? line->function : symbol->name;
			source_text_fill(host, object->file, SYMBOL_KERNEL, line);
			return true;
		}
	}
	return false;
}

struct error *kernel_debug_file(struct host *host, const char *module, const char **path)
{
	const struct object *object = find_object(host, module);

	if (!object->file)
		return error_copy(object->lack);
	*path = debug_file_path(object->file);
	return NULL;
}

static bool has_own_code(struct symbol_list functions, const char *name)
{
	size_t length = strlen(name);

	for (const struct symbol *function = functions.items; function < functions.items + functions.count; function++)
		if (!strncmp(function->name, name, length) &&
		    (!function->name[length] || function->name[length] == '.'))
			return true;
	return false;
}

bool kernel_function_was_inlined(struct host *host, const char *name)
{
	struct debug_file *file = find_object(host, NULL)->file;
	struct symbol_list functions = { 0 };

	if (!file || !debug_file_inlines(file, name, INLINE_SEARCH_PATIENCE))
		return false;
	error_free(kernel_functions(host, &functions));
	return functions.count && !has_own_code(functions, name);
}

void kernel_lines_close(struct kernel_lines *lines)
{
	if (!lines)
		return;
	vec_each (object, &lines->objects) {
		debug_file_close((*object)->file);
		error_free((*object)->lack);
		vec_free(&(*object)->programs);
		free((*object)->module);
		free(*object);
	}
	vec_free(&lines->objects);
	free(lines);
}
