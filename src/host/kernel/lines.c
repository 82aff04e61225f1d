#include "host/kernel/lines.h"

#include "base/clock.h"
#include "base/text.h"
#include "host/bpf/programs.h"
#include "host/kernel/debug_search.h"
#include "host/kernel/symbols.h"
#include "host/settings.h"
#include "host/source_text.h"
#include "sym/kallsyms.h"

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
