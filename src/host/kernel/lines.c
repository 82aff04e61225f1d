#include "host/kernel/lines.h"

#include "base/clock.h"
#include "base/text.h"
#include "host/bpf/programs.h"
#include "host/debug_search.h"
#include "host/downloads.h"
#include "host/kernel/builds.h"
#include "host/kernel/symbols.h"
#include "host/source_text.h"

#define INLINE_SEARCH_PATIENCE (3 * NS_PER_SECOND)

/* vmlinux or a module. */
struct object {
	struct build_lines lines;
	struct error *lack;	  /* why there is no file */
	unsigned int searched_at; /* downloads_ended() at the time */
	bool is_explained;
};

struct kernel_lines {
	struct table objects; /* by their build */
	bool told_of_kernel;
};

static struct object *find_object(struct host *host, const char *module)
{
	const struct debug_query query = { kernel_build(host, module), .kernel = kernel_build(host, NULL) };
	struct object *object;

	if (!host->lines)
		host->lines = xcalloc(1, sizeof(*host->lines));
	object = table_get(&host->lines->objects, (uintptr_t)query.build);
	if (object && (!is_awaited(object->lack) || object->searched_at == downloads_ended(host)))
		return object;
	if (!object) {
		object = xcalloc(1, sizeof(*object));
		table_put(&host->lines->objects, (uintptr_t)query.build, object);
	}
	error_free(object->lack);
	object->lack = debug_search(host, &query, &object->lines);
	object->searched_at = downloads_ended(host);
	return object;
}

/* A kernel without debug symbols seldom has them for modules, and one package holds both. */
static void tell_of_lack(struct host *host, const char *module, const struct error *lack)
{
	cleanup_free char *consequence = xasprintf("no source lines for %s", module ?: "the kernel");

	if (module && host->lines->told_of_kernel)
		log_debug(host->log, "%s: %s", consequence, lack->message);
	else
		log_error(host->log, error_copy(lack), consequence);
	host->lines->told_of_kernel |= !module;
}

static void explain(struct host *host, const char *module, struct object *object)
{
	object->is_explained = true;
	if (object->lack)
		tell_of_lack(host, module, object->lack);
	else if (!object->lines.placements.count && module)
		log_notice(host->log,
			   "no source lines for %s: cannot read addresses in /sys/module/%s/sections; run lbrtrace "
			   "with sudo",
			   module, module);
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
	if (!object->is_explained && !is_awaited(object->lack))
		explain(host, symbol->module, object);
	if (!build_lines_at(&object->lines, address, host->log, line))
		return false;
	line->function = line->function ?: symbol->name;
	source_text_fill(host, object->lines.file, kernel_build(host, NULL), line);
	return true;
}

void kernel_locals_at(struct host *host, uint64_t address, local_variable_vec *locals)
{
	const struct symbol *symbol = kernel_symbol_at(host, address);

	if (symbol && symbol->kind == SYMBOL_KERNEL)
		build_locals_at(&find_object(host, symbol->module)->lines, address, locals);
}

struct signature kernel_signature(struct host *host, const struct symbol *function)
{
	return build_signature_at(&find_object(host, function->module)->lines, function->start);
}

struct error *kernel_debug_file(struct host *host, const char *module, const char **path)
{
	const struct object *object = find_object(host, module);

	if (object->lack)
		return error_copy(object->lack);
	*path = debug_file_path(object->lines.file);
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
	struct debug_file *file = find_object(host, NULL)->lines.file;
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
	table_each (slot, &lines->objects) {
		struct object *object = slot->value;

		build_lines_close(&object->lines);
		error_free(object->lack);
		free(object);
	}
	table_free(&lines->objects);
	free(lines);
}
