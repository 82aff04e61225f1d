#include "host/kernel/symbols.h"

#include <errno.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/table.h"
#include "host/bpf/calls.h"
#include "host/bpf/programs.h"
#include "host/cpus.h"
#include "host/host.h"
#include "host/kernel/symbol_iterator.h"
#include "host/privileges.h"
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

static struct error *read_file(struct host *host, const char *path, bool first, struct kallsyms *table)
{
	cleanup_buffer struct buffer text = { 0 };
	struct error *error = file_read(path, &text);

	if (error)
		return error->code == ENOENT ? error_fix(error, PROC_MOUNT_FIX) : error;
	if (first && kallsyms_number_if_hidden(&text)) {
		kallsyms_parse(&text, true, &host->symbols->names);
		return privileges_hidden_addresses(host);
	}
	kallsyms_parse(&text, first, table);
	return NULL;
}

static struct error *read_table(struct host *host)
{
	cleanup_free char *path = host_path(host, "/proc/kallsyms");
	struct kernel_symbols *symbols = host->symbols;
	bool first = !symbols->tables.count;
	struct kallsyms table;
	/* The iterator is only a faster way: without /proc, a change of modules would go unnoticed. */
	bool is_iterated = !access(path, R_OK) && symbols_iterate(host, first, &table);
	struct error *error = is_iterated ? NULL : read_file(host, path, first, &table);

	if (error)
		return error;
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

const char *kernel_variable_at(struct host *host, uint64_t address, uint64_t *offset)
{
	const struct kallsyms *table = whole_table(host);

	if (table && address > vec_last(&table->entries)->address)
		table = module_table(host);
	return table ? kallsyms_nearest(table, address, offset) : NULL;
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

#define NAME_ROOM 256
/* Dozens of sysfs attributes have a function of this name. */
#define COMMON_NAME "name_show"

struct question {
	int64_t status;
	uint64_t address;
	char name[NAME_ROOM];
};

static int load_asker(int map)
{
	LIBBPF_OPTS(bpf_prog_load_opts, options, .prog_flags = BPF_F_SLEEPABLE);
	cleanup(asm_free) struct assembler out = { 0 };

	asm_map_value(&out, BPF_REG_6, map, 0);
	asm_address(&out, BPF_REG_1, BPF_REG_6, offsetof(struct question, name));
	asm_constant(&out, BPF_REG_2, NAME_ROOM);
	asm_constant(&out, BPF_REG_3, 0);
	asm_address(&out, BPF_REG_4, BPF_REG_6, offsetof(struct question, address));
	asm_call(&out, BPF_FUNC_kallsyms_lookup_name);
	asm_store(&out, 8, BPF_REG_6, offsetof(struct question, status), BPF_REG_0);
	asm_return(&out, 0);
	return load_own_program(BPF_PROG_TYPE_SYSCALL, "lbrtrace_lookup", &out.code, &options);
}

bool kernel_look_up(const char *const *names, size_t count, uint64_t *addresses)
{
	cleanup_close int map = bpf_map_create(BPF_MAP_TYPE_ARRAY, "lbrtrace_lookup", sizeof(uint32_t),
					       sizeof(struct question), 1, NULL);
	cleanup_close int program = map < 0 ? -1 : load_asker(map);

	for (size_t i = 0; i < count; i++) {
		LIBBPF_OPTS(bpf_test_run_opts, run);
		struct question question = { 0 };
		uint32_t key = 0;

		if (program < 0 || snprintf(question.name, NAME_ROOM, "%s", names[i]) >= NAME_ROOM ||
		    bpf_map_update_elem(map, &key, &question, BPF_ANY) || bpf_prog_test_run_opts(program, &run) ||
		    bpf_map_lookup_elem(map, &key, &question) || (question.status && question.status != -ENOENT))
			return false;
		addresses[i] = question.address;
	}
	return true;
}

/* The kernel checks the name of a kprobe first. One byte into a function it then refuses the place, so none is made. */
static int refusal_of_kprobe(uint32_t pmu, const char *name)
{
	struct perf_event_attr event = {
		.type = pmu, .disabled = true, .kprobe_func = (uintptr_t)name, .probe_offset = 1
	};
	cleanup_close int fd = perf_open(&event, 0, -1);

	return fd < 0 ? errno : 0;
}

bool kernel_name_is_unique(const struct host *host, const char *name)
{
	uint32_t pmu;

	/* Older kernels do not check, which a name that is sure to be ambiguous shows. */
	return pmu_type(host, "kprobe", &pmu) && refusal_of_kprobe(pmu, name) == EILSEQ &&
	       refusal_of_kprobe(pmu, COMMON_NAME) == EADDRNOTAVAIL;
}
