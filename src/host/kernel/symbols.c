#include "host/kernel/symbols.h"

#include <errno.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/table.h"
#include "host/bpf/programs.h"
#include "host/privileges.h"
#include "host/settings.h"
#include "host/user/processes.h"
#include "sym/kallsyms.h"

#define MODULE_CHECK_INTERVAL (100 * NS_PER_MS)
#define REREAD_INTERVAL NS_PER_SECOND

struct kernel_symbols {
	/* The first is whole; the others, read after modules changed, lack vmlinux. All stay, for what points there. */
	vec(struct kallsyms) tables;
	struct error *lack;    /* why there are none */
	struct kallsyms names; /* in their stead, if only the addresses are hidden */
	uint64_t modules_hash, next_check;
	unsigned int module_changes;
	bool told_of_lack;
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
		symbols->module_changes++;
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

const struct symbol *kernel_symbol_at(struct host *host, uint64_t address)
{
	const struct kallsyms *table = whole_table(host);
	const struct program_function *function;
	const struct symbol *symbol;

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
	function = program_function_at(host, address);
	if (function)
		return &function->symbol;
	if (table)
		return symbol_holding(&table->trampolines, address);
	if (!host->symbols->told_of_lack)
		log_error(host->log, error_copy(host->symbols->lack), "kernel addresses are shown without names");
	host->symbols->told_of_lack = true;
	return NULL;
}

uint64_t kernel_text_start(struct host *host)
{
	const struct kallsyms *table = whole_table(host);

	return table ? table->text_start : 0;
}

unsigned int kernel_module_changes(const struct host *host)
{
	return host->symbols ? host->symbols->module_changes : 0;
}

void kernel_symbols_close(struct kernel_symbols *symbols)
{
	if (!symbols)
		return;
	vec_each (table, &symbols->tables)
		kallsyms_free(table);
	kallsyms_free(&symbols->names);
	vec_free(&symbols->tables);
	error_free(symbols->lack);
	free(symbols);
}
