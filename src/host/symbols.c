#include "host/symbols.h"

#include <errno.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "host/debug_search.h"
#include "host/privileges.h"
#include "host/processes.h"
#include "host/programs.h"
#include "host/settings.h"
#include "host/source_text.h"
#include "sym/kallsyms.h"

#define MODULE_CHECK_INTERVAL (100 * NS_PER_MS)
#define REREAD_INTERVAL NS_PER_SECOND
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
	vec(struct placement) placements;
	bool placed;
	bool stale; /* modules have come or gone since, so this name may be another build at another address */
};

struct kernel_symbols {
	/* The first is whole; the others, read after modules changed, lack vmlinux. All stay, for what points there. */
	vec(struct kallsyms) tables;
	struct error *lack;    /* why there are none */
	struct kallsyms names; /* in their stead, if only the addresses are hidden */
	uint64_t modules_hash, next_check;
	vec(struct object *) objects;
	bool told_of_kernel, told_of_lack;
};

static struct kernel_symbols *symbols_of(struct host *host)
{
	if (!host->symbols)
		host->symbols = xcalloc(1, sizeof(*host->symbols));
	return host->symbols;
}

/* Of the names, sizes and addresses in /proc/modules, but not the use counts, which change all the time. */
static uint64_t hash_modules(const struct host *host)
{
	cleanup(arena_free) struct arena arena = { 0 };
	char *rest = host_text(host, "/proc/modules", &arena);
	uint64_t hash = 0;

	for (const char *line; (line = strsep(&rest, "\n"));) {
		const char *size = strchr(line, ' '), *address = strstr(line, " 0x");

		if (size && address)
			hash += hash_bytes(line, (size_t)(size - line) + 1 + strcspn(size + 1, " ")) ^
				hash_string(address);
	}
	return hash;
}

static struct error *read_table(struct host *host)
{
	cleanup_free char *path = host_path(host, "/proc/kallsyms");
	struct kernel_symbols *symbols = host->symbols;
	cleanup_buffer struct buffer text = { 0 };
	struct error *error = file_read(path, &text);
	bool first = !symbols->tables.count;
	struct kallsyms table;

	if (error)
		return error->code == ENOENT ? error_fix(error, PROC_MOUNT_FIX) : error;
	if (first && kallsyms_number_if_hidden(&text)) {
		kallsyms_parse(&text, true, &symbols->names);
		return privileges_hidden_addresses(host);
	}
	kallsyms_parse(&text, first, &table);
	if (first && !table.text_start) {
		kallsyms_free(&table);
		return privileges_hidden_addresses(host);
	}
	vec_push(&symbols->tables, table);
	return NULL;
}

/* NULL if it cannot be read. */
static const struct kallsyms *whole_table(struct host *host)
{
	struct kernel_symbols *symbols = symbols_of(host);

	if (!symbols->tables.count && !symbols->lack) {
		symbols->modules_hash = hash_modules(host);
		symbols->lack = read_table(host);
	}
	return symbols->tables.items;
}

/* Reading kallsyms is dear and unknown addresses are common, so only a change of modules is a reason to. */
static const struct kallsyms *module_table(struct host *host)
{
	struct kernel_symbols *symbols = host->symbols;
	uint64_t now = monotonic_ns(), hash;

	if (now < symbols->next_check)
		return vec_last(&symbols->tables);
	symbols->next_check = now + MODULE_CHECK_INTERVAL;
	hash = hash_modules(host);
	if (hash != symbols->modules_hash) {
		struct error *error = read_table(host);

		if (error)
			log_error(host->log, error, "the names of module code may be out of date");
		symbols->modules_hash = hash;
		symbols->next_check = monotonic_ns() + REREAD_INTERVAL;
		vec_each (object, &symbols->objects)
			(*object)->stale = (*object)->module;
	}
	return vec_last(&symbols->tables);
}

struct error *kernel_functions(struct host *host, struct symbol_list *functions)
{
	const struct kallsyms *table = whole_table(host);

	if (!table)
		return error_copy(host->symbols->lack);
	*functions = (struct symbol_list){ table->functions.items, table->functions.count };
	return NULL;
}

struct error *kernel_function_names(struct host *host, struct symbol_list *functions)
{
	if (whole_table(host) || !host->symbols->names.functions.count)
		return kernel_functions(host, functions);
	*functions = (struct symbol_list){ host->symbols->names.functions.items, host->symbols->names.functions.count };
	return NULL;
}

struct error *kernel_addresses_require(struct host *host)
{
	return whole_table(host) ? NULL : error_copy(host->symbols->lack);
}

bool kernel_has_symbol(struct host *host, const char *name)
{
	return kallsyms_address(whole_table(host) ?: &host->symbols->names, NULL, name);
}

uint64_t kernel_symbol_address(struct host *host, const char *module, const char *name)
{
	const struct kallsyms *table = whole_table(host);

	return table ? kallsyms_address(module ? module_table(host) : table, module, name) : 0;
}

/* For BPF code this sets `*function` as well. */
static const struct symbol *find_symbol(struct host *host, uint64_t address, const struct program_function **function)
{
	const struct kallsyms *table = whole_table(host);
	const struct symbol *symbol;

	*function = NULL;
	if (table && address >= table->text_start && address < table->text_end)
		return symbol_holding(&table->functions, address);
	/* The kernel has the upper half of the address space. */
	if (address <= INT64_MAX)
		return NULL;
	table = table ? module_table(host) : NULL;
	symbol = table ? symbol_holding(&table->functions, address) : NULL;
	if (symbol)
		return symbol;
	/* Programs before trampolines, whose sizes are only upper bounds. */
	*function = program_function_at(host, address);
	if (*function)
		return &(*function)->symbol;
	if (table)
		return symbol_holding(&table->trampolines, address);
	if (!host->symbols->told_of_lack)
		log_error(host->log, error_copy(host->symbols->lack), "kernel addresses are shown without names");
	host->symbols->told_of_lack = true;
	return NULL;
}

const struct symbol *kernel_symbol_at(struct host *host, uint64_t address)
{
	const struct program_function *function;

	return find_symbol(host, address, &function);
}

static struct object *find_object(struct host *host, const char *module)
{
	struct kernel_symbols *symbols = symbols_of(host);
	struct object *object;

	vec_each (known, &symbols->objects) {
		const char *name = (*known)->module;

		if (!(*known)->stale && (name && module ? module_names_equal(name, module, SIZE_MAX) : name == module))
			return *known;
	}
	object = xcalloc(1, sizeof(*object));
	object->module = module ? xstrdup(module) : NULL;
	for (char *dash = object->module; dash && (dash = strchr(dash, '-'));)
		*dash = '_';
	object->lack = debug_search(host, object->module, &object->file);
	if (object->file)
		log_debug(host->log, "lines of %s come from %s", module ? module : "the kernel",
			  debug_file_path(object->file));
	vec_push(&symbols->objects, object);
	return object;
}

/* 0 if it is not loaded, or hidden. */
static uint64_t section_start(struct host *host, const char *module, const char *section)
{
	cleanup_free char *path = NULL;
	cleanup_free char *start = NULL;

	/* KASLR moves all of vmlinux's text by one amount. */
	if (!module)
		return text_equal(section, ".text") ? whole_table(host)->text_start : 0;
	path = xasprintf("/sys/module/%s/sections/%s", module, section);
	start = host_line(host, path);
	return start ? strtoull(start, NULL, 16) : 0;
}

/* A kernel without debug symbols seldom has them for modules, and one package holds both. */
static void tell_of_lack(struct host *host, const struct object *object)
{
	struct kernel_symbols *symbols = host->symbols;
	cleanup_free char *consequence =
		xasprintf("no source lines for %s", object->module ? object->module : "the kernel");

	if (object->module && symbols->told_of_kernel)
		log_debug(host->log, "%s: %s", consequence, object->lack->message);
	else
		log_error(host->log, error_copy(object->lack), consequence);
	symbols->told_of_kernel |= !object->module;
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
			vec_push(&object->placements, (struct placement){ start, section->size, section->address });
	}
	if (!object->placements.count && object->module)
		log_notice(host->log,
			   "no source lines for %s: cannot read addresses in /sys/module/%s/sections; run lbrtrace "
			   "with sudo",
			   object->module, object->module);
}

bool kernel_line_at(struct host *host, uint64_t address, struct source_line *line)
{
	const struct program_function *function;
	const struct symbol *symbol = find_symbol(host, address, &function);
	struct object *object;

	*line = (struct source_line){ 0 };
	if (function)
		return program_line_at(function, address, line);
	if (!symbol || symbol->kind != SYMBOL_KERNEL)
		return false;
	object = find_object(host, symbol->module);
	if (!object->placed)
		place_object(host, object);
	vec_each (placement, &object->placements) {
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

static bool has_own_code(const struct kallsyms *table, const char *name)
{
	size_t length = strlen(name);

	vec_each (function, &table->functions)
		if (!strncmp(function->name, name, length) &&
		    (!function->name[length] || function->name[length] == '.'))
			return true;
	return false;
}

bool kernel_function_was_inlined(struct host *host, const char *name)
{
	struct debug_file *file = find_object(host, NULL)->file;
	const struct kallsyms *table;

	if (!file || !debug_file_inlines(file, name, INLINE_SEARCH_PATIENCE))
		return false;
	table = whole_table(host);
	return table && !has_own_code(table, name);
}

void kernel_symbols_close(struct kernel_symbols *symbols)
{
	if (!symbols)
		return;
	vec_each (object, &symbols->objects) {
		debug_file_close((*object)->file);
		error_free((*object)->lack);
		vec_free(&(*object)->placements);
		free((*object)->module);
		free(*object);
	}
	vec_each (table, &symbols->tables)
		kallsyms_free(table);
	kallsyms_free(&symbols->names);
	vec_free(&symbols->objects);
	vec_free(&symbols->tables);
	error_free(symbols->lack);
	free(symbols);
}
