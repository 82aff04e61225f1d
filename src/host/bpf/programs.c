#include "host/bpf/programs.h"

#include <bpf/btf.h>
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <linux/bpf.h>

#include "base/error.h"
#include "base/search.h"
#include "base/text.h"
#include "host/bpf/calls.h"
#include "host/bpf/program_cache.h"
#include "host/features.h"
#include "host/kernel/types.h"
#include "type/library.h"

/* Which BPF programs make tail calls, and which are their targets. */

/* `info` is that of program `fd`. Where the kernel hides its instructions, using a tail-call map counts. */
bool makes_tail_calls(int fd, const struct bpf_prog_info *info);

/* A read-only descriptor and the number of slots, or a negative value if it is gone or of another kind. */
static int open_tail_call_map(uint32_t id, uint32_t *slots)
{
	LIBBPF_OPTS(bpf_get_fd_by_id_opts, options, .open_flags = BPF_F_RDONLY);
	cleanup_close int fd = bpf_map_get_fd_by_id_opts(id, &options);
	struct bpf_map_info info = { 0 };

	if (fd < 0 || read_bpf_info(fd, &info) || info.type != BPF_MAP_TYPE_PROG_ARRAY)
		return -1;
	*slots = info.max_entries;
	return take_fd(&fd);
}

static bool uses_tail_call_map(int fd, uint32_t map_count)
{
	cleanup_free uint32_t *ids = xcalloc(map_count, sizeof(*ids));
	struct bpf_prog_info request = { .nr_map_ids = map_count, .map_ids = (uintptr_t)ids };
	uint32_t slots;

	if (read_bpf_info(fd, &request))
		return true;
	for (uint32_t i = 0; i < map_count; i++) {
		cleanup_close int map_fd = open_tail_call_map(ids[i], &slots);

		if (map_fd >= 0)
			return true;
	}
	return false;
}

/* False only if the instructions can be read and none is a tail call. */
static bool may_have_tail_call(int fd, uint32_t code_size)
{
	cleanup_free struct bpf_insn *code = xcalloc(code_size + 1, 1);
	struct bpf_prog_info request = { .xlated_prog_len = code_size, .xlated_prog_insns = (uintptr_t)code };

	if (read_bpf_info(fd, &request) || !request.xlated_prog_insns || !code[0].code)
		return true;
	/* With kptr_restrict every helper's number reads as 0. */
	for (size_t i = 0; i < code_size / sizeof(*code); i++)
		if (code[i].code == (BPF_JMP | BPF_CALL) && !code[i].src_reg &&
		    (code[i].imm == BPF_FUNC_tail_call || !code[i].imm))
			return true;
	return false;
}

bool makes_tail_calls(int fd, const struct bpf_prog_info *info)
{
	/* The map alone does not tell: the verifier keeps it when it removes a tail call as dead code. */
	return info->nr_map_ids && uses_tail_call_map(fd, info->nr_map_ids) &&
	       (!info->xlated_prog_len || may_have_tail_call(fd, info->xlated_prog_len));
}

/* Appends the id of the program in each used slot of every tail-call map. */
static struct error *tail_call_targets(u64_vec *ids)
{
	uint32_t map_id = 0;
	int status;

	while (!(status = bpf_map_get_next_id(map_id, &map_id))) {
		uint32_t slots = 0, program_id;
		cleanup_close int fd = open_tail_call_map(map_id, &slots);

		for (uint32_t slot = 0; slot < slots; slot++)
			if (!bpf_map_lookup_elem(fd, &slot, &program_id))
				vec_push(ids, program_id);
	}
	return status == -ENOENT ? NULL : error_os(-status, "cannot list the BPF maps");
}

/* Turns what the kernel tells about one program into its entry. */

/* Hidden addresses, and those of a program that is interpreted, stay 0. */
static int read_ranges(int fd, const struct bpf_prog_info *info, struct program_function *functions)
{
	const uint32_t count = MIN(info->nr_jited_ksyms, info->nr_jited_func_lens);
	cleanup_free uint64_t *starts = xcalloc(count + 1, sizeof(*starts));
	cleanup_free uint32_t *sizes = xcalloc(count + 1, sizeof(*sizes));
	struct bpf_prog_info request = {
		.nr_jited_ksyms = count,
		.jited_ksyms = (uintptr_t)starts,
		.nr_jited_func_lens = count,
		.jited_func_lens = (uintptr_t)sizes,
	};
	int code = -read_bpf_info(fd, &request);

	for (uint32_t i = 0; !code && i < count; i++) {
		functions[i].symbol.start = sizes[i] ? starts[i] : 0;
		functions[i].symbol.size = sizes[i];
	}
	return code;
}

/* The names that do without BTF: the program's, and "NAME.1" onwards for its subprograms. */
static void name_outline(struct arena *arena, const struct bpf_prog_info *info, struct program_entry *entry)
{
	struct program *program = &entry->program;
	size_t length = strnlen(info->name, sizeof(info->name));

	hex_encode(program->tag, info->tag, BPF_TAG_SIZE);
	program->name =
		length ? arena_strndup(arena, info->name, length) : arena_printf(arena, "bpf_prog_%s", program->tag);
	entry->name_may_be_cut = length == BPF_OBJ_NAME_LEN - 1;
	entry->is_unnamed = !length;
	for (size_t i = 0; i < program->function_count; i++) {
		struct program_function *function = &entry->functions[i];

		function->program = program;
		function->symbol.kind = SYMBOL_BPF;
		function->symbol.name = i ? arena_printf(arena, "%s.%zu", program->name, i) : program->name;
	}
}

/* Returns 0 or an errno value. */
static int program_outline(struct programs *programs, int fd, struct program_entry **entry)
{
	struct bpf_prog_info info = { 0 };
	int code = -read_bpf_info(fd, &info);
	struct program_entry *made;
	size_t count;

	if (code)
		return code;
	count = MAX(MAX(info.nr_jited_ksyms, info.nr_func_info), 1);
	made = arena_new(&programs->arena, struct program_entry);
	made->functions = arena_alloc(&programs->arena, count * sizeof(*made->functions));
	made->program = (struct program){
		.id = info.id,
		.type = info.type,
		.functions = made->functions,
		.function_count = count,
	};
	name_outline(&programs->arena, &info, made);
	*entry = made;
	return read_ranges(fd, &info, made->functions);
}

/* NULL, with errno set, if it cannot be read. */
static struct type_library *library_by_id(struct programs *programs, uint32_t id)
{
	struct type_library *library = table_get(&programs->libraries, id);
	struct btf *btf = library ? NULL : btf__load_from_kernel_by_id(id);

	if (btf) {
		library = type_library_new(btf, NULL);
		table_put(&programs->libraries, id, library);
	}
	return library;
}

static int read_functions(int fd, uint32_t count, struct type_library *library, struct program_entry *entry)
{
	cleanup_free struct bpf_func_info *records = xcalloc(count, sizeof(*records));
	const struct btf *btf = type_library_btf(library);
	struct bpf_prog_info request = {
		.nr_func_info = count,
		.func_info = (uintptr_t)records,
		.func_info_rec_size = sizeof(*records),
	};
	int code = -read_bpf_info(fd, &request);

	/* The kernel has checked that each record is a named FUNC, and has removed those of dead subprograms. */
	for (uint32_t i = 0; !code && i < count; i++) {
		struct program_function *function = &entry->functions[i];

		function->btf_id = records[i].type_id;
		function->prototype = type_library_get(library, function->btf_id);
		function->types = library;
		function->symbol.name = btf__name_by_offset(btf, btf__type_by_id(btf, function->btf_id)->name_off);
	}
	return code;
}

/* A loader may also give a program a name that is not its function's; that one stays. */
static void complete_name(struct program_entry *entry)
{
	const char *full = entry->functions[0].symbol.name;

	if (entry->is_unnamed || (entry->name_may_be_cut && starts_with(full, entry->program.name))) {
		entry->program.name = full;
		entry->name_may_be_cut = false;
	}
}

static const char *trimmed(struct arena *arena, const char *text)
{
	size_t length;

	if (!text)
		return NULL;
	while (isspace((unsigned char)*text))
		text++;
	for (length = strlen(text); length && isspace((unsigned char)text[length - 1]);)
		length--;
	if (!length)
		return NULL;
	return text[length] ? arena_strndup(arena, text, length) : text;
}

static bool holds(const struct symbol *symbol, uint64_t address)
{
	return symbol->start && address >= symbol->start && address - symbol->start < symbol->size;
}

/* The lines come function by function, and the first of each is at its start. */
static void split_lines(struct arena *arena, const struct program_line *lines, size_t count,
			struct program_entry *entry)
{
	size_t at = 0;

	entry->lines = arena_alloc(arena, entry->program.function_count * sizeof(*entry->lines));
	for (size_t i = 0; i < entry->program.function_count; i++) {
		const struct symbol *symbol = &entry->functions[i].symbol;
		size_t first = at;

		while (first < count && !holds(symbol, lines[first].address))
			first++;
		if (first == count)
			continue;
		for (at = first; at < count && holds(symbol, lines[at].address);)
			at++;
		entry->lines[i] = (struct line_table){ lines + first, at - first };
	}
}

static int read_lines(int fd, uint32_t count, const struct btf *btf, struct arena *arena, struct program_entry *entry)
{
	cleanup_free struct bpf_line_info *records = xcalloc(count, sizeof(*records));
	cleanup_free uint64_t *addresses = xcalloc(count, sizeof(*addresses));
	struct bpf_prog_info request = {
		.nr_line_info = count,
		.line_info = (uintptr_t)records,
		.line_info_rec_size = sizeof(*records),
		.nr_jited_line_info = count,
		.jited_line_info = (uintptr_t)addresses,
		.jited_line_info_rec_size = sizeof(*addresses),
	};
	int code = -read_bpf_info(fd, &request);
	struct program_line *lines;

	if (code)
		return code;
	lines = arena_alloc(arena, count * sizeof(*lines));
	for (uint32_t i = 0; i < count; i++)
		lines[i] = (struct program_line){
			.address = addresses[i],
			.file = btf__name_by_offset(btf, records[i].file_name_off),
			.text = trimmed(arena, btf__name_by_offset(btf, records[i].line_off)),
			.line = BPF_LINE_INFO_LINE_NUM(records[i].line_col),
			.column = BPF_LINE_INFO_LINE_COL(records[i].line_col),
		};
	split_lines(arena, lines, count, entry);
	return 0;
}

static int read_details(struct programs *programs, int fd, struct program_entry *entry)
{
	struct bpf_prog_info info = { 0 };
	struct type_library *library;
	int code = -read_bpf_info(fd, &info);

	if (code)
		return code;
	entry->program.makes_tail_calls = makes_tail_calls(fd, &info);
	if (!info.btf_id || !info.nr_func_info)
		return 0;
	library = library_by_id(programs, info.btf_id);
	if (!library)
		return errno;
	code = read_functions(fd, info.nr_func_info, library, entry);
	if (code)
		return code;
	complete_name(entry);
	if (!info.nr_jited_line_info)
		return 0;
	return read_lines(fd, info.nr_jited_line_info, type_library_btf(library), &programs->arena, entry);
}

const struct program *program_describe(struct host *host, struct program_entry *entry)
{
	cleanup_close int fd = -1;
	int code;

	if (entry->described)
		return &entry->program;
	entry->described = true;
	fd = bpf_prog_get_fd_by_id(entry->program.id);
	code = fd < 0 ? -fd : read_details(host->programs, fd, entry);
	if (code && code != ENOENT)
		log_error(host->log,
			  error_os(code, "cannot read the BTF of BPF program %s (id %" PRIu32 ")", entry->program.name,
				   entry->program.id),
			  "function names, arguments or lines will be missing");
	return &entry->program;
}

static struct programs *programs_of(struct host *host)
{
	if (!host->programs)
		host->programs = xcalloc(1, sizeof(*host->programs));
	return host->programs;
}

/* The index of the first range that ends above `address`. */
static size_t find_range(const program_function_vec *ranges, uint64_t address)
{
	return count_leading(i, ranges->count,
			     ranges->items[i]->symbol.start + ranges->items[i]->symbol.size <= address);
}

/* Whatever it overlaps has been unloaded, and gives way. */
static void add_range(program_function_vec *ranges, const struct program_function *function)
{
	const struct symbol *symbol = &function->symbol;
	size_t first = find_range(ranges, symbol->start), end = first;

	while (end < ranges->count && ranges->items[end]->symbol.start < symbol->start + symbol->size)
		end++;
	vec_reserve(ranges, ranges->count + 1);
	memmove(ranges->items + first + 1, ranges->items + end, (ranges->count - end) * sizeof(void *));
	ranges->items[first] = function;
	ranges->count = ranges->count + 1 - (end - first);
}

/* Returns 0 or an errno value. A program that is known may have been unloaded. */
static int find_or_outline(struct programs *programs, uint32_t id, struct program_entry **entry)
{
	cleanup_close int fd = -1;
	int code;

	*entry = table_get(&programs->entries, id);
	if (*entry)
		return 0;
	fd = bpf_prog_get_fd_by_id(id);
	if (fd < 0)
		return -fd;
	code = program_outline(programs, fd, entry);
	if (code)
		return code;
	table_put(&programs->entries, id, *entry);
	for (size_t i = 0; i < (*entry)->program.function_count; i++)
		if ((*entry)->functions[i].symbol.start)
			add_range(&programs->ranges, &(*entry)->functions[i]);
	return 0;
}

/* Outlines the programs above `id`, and appends them to `entries` if given. Returns 0 or an errno value. */
static int scan_above(struct programs *programs, uint32_t id, program_entry_vec *entries)
{
	int status;

	while (!(status = bpf_prog_get_next_id(id, &id))) {
		struct program_entry *entry;
		int code = find_or_outline(programs, id, &entry);

		if (code && code != ENOENT)
			return code;
		if (!code && entries)
			vec_push(entries, entry);
		programs->scanned_id = MAX(programs->scanned_id, id);
	}
	return status == -ENOENT ? 0 : -status;
}

struct error *program_entries(struct host *host, program_entry_vec *entries)
{
	int code = scan_above(programs_of(host), 0, entries);

	return code ? explain_denial(host, error_os(code, "cannot list the BPF programs")) : NULL;
}

struct error *program_entry_by_id(struct host *host, uint32_t id, struct program_entry **entry)
{
	cleanup_close int fd = bpf_prog_get_fd_by_id(id);
	int code = fd < 0 ? -fd : find_or_outline(programs_of(host), id, entry);

	return code ? explain_denial(host, error_os(code, "cannot open BPF program %" PRIu32, id)) : NULL;
}

struct error *program_by_id(struct host *host, uint32_t id, const struct program **program)
{
	struct program_entry *entry = NULL;
	struct error *error = program_entry_by_id(host, id, &entry);

	*program = error ? NULL : program_describe(host, entry);
	return error;
}

uint32_t program_id_of(int fd)
{
	struct bpf_prog_info info = { 0 };

	return read_bpf_info(fd, &info) ? 0 : info.id;
}

bool program_is_own(const struct program *program)
{
	return starts_with(program->name, "lbrtrace");
}

struct error *programs_list(struct host *host, program_vec *programs)
{
	cleanup_vec program_entry_vec entries = { 0 };
	struct error *error = program_entries(host, &entries);

	if (error)
		return error;
	vec_each (entry, &entries)
		if (!program_is_own(&(*entry)->program))
			vec_push(programs, program_describe(host, *entry));
	return NULL;
}

struct error *program_open(const struct program *program, int *fd)
{
	int opened = bpf_prog_get_fd_by_id(program->id);
	struct error *error;

	if (opened >= 0) {
		*fd = opened;
		return NULL;
	}
	if (opened != -ENOENT)
		return error_os(-opened, "cannot open BPF program %s (id %" PRIu32 ")", program->name, program->id);
	error = error_new("BPF program %s (id %" PRIu32 ") has been unloaded", program->name, program->id);
	error->code = ENOENT;
	return error;
}

bool program_is_tail_called(struct host *host, const struct program *program)
{
	struct programs *programs = programs_of(host);

	/* A program newer than the last look at the maps may have been put into one since. */
	if (program->id > programs->tail_called_known_id) {
		cleanup_vec u64_vec ids = { 0 };
		struct error *error = tail_call_targets(&ids);

		if (error)
			log_error(host->log, error, "tail-called programs are not recognised");
		vec_each (id, &ids)
			table_put(&programs->tail_called, *id, programs);
		programs->tail_called_known_id = MAX(programs->scanned_id, program->id);
	}
	return table_get(&programs->tail_called, program->id);
}

const struct program_function *program_function_at(struct host *host, uint64_t address)
{
	struct programs *programs = programs_of(host);
	const struct program_function *function;
	size_t at;

	/* Also before a hit, since a new program may have taken the place of a known one. Mostly one system call. */
	scan_above(programs, programs->scanned_id, NULL);
	at = find_range(&programs->ranges, address);
	if (at == programs->ranges.count || address < programs->ranges.items[at]->symbol.start)
		return NULL;
	function = programs->ranges.items[at];
	program_describe(host, table_get(&programs->entries, function->program->id));
	return function;
}

bool program_line_at(const struct program_function *function, uint64_t address, struct source_line *line)
{
	const struct program_entry *entry = (const struct program_entry *)function->program;
	const struct program_line *found;
	struct line_table table;
	size_t low;

	if (!entry->lines || address - function->symbol.start >= function->symbol.size)
		return false;
	table = entry->lines[function - entry->functions];
	low = count_leading(i, table.count, table.items[i].address <= address);
	/* Older clangs give line 0 to code merged from several places; newer ones let it continue the line before. */
	while (low && !table.items[low - 1].line)
		low--;
	if (!low)
		return false;
	found = &table.items[low - 1];
	*line = (struct source_line){
		.function = function->symbol.name,
		.file = found->file,
		.text = found->text,
		.line = found->line,
		.column = found->column,
	};
	return true;
}

void programs_close(struct programs *programs)
{
	if (!programs)
		return;
	table_each (slot, &programs->libraries)
		type_library_free(slot->value);
	table_free(&programs->libraries);
	table_free(&programs->entries);
	table_free(&programs->tail_called);
	vec_free(&programs->ranges);
	arena_free(&programs->arena);
	free(programs);
}

/* The kernel lists each context that programs declare, followed by what they are really given. */
static const struct type *real_context(struct members pairs, const struct type *declared)
{
	for (size_t i = 0; declared->tag && i + 1 < pairs.count; i += 2)
		if (text_equal(pairs.items[i].type->tag, declared->tag))
			return pairs.items[i + 1].type;
	return NULL;
}

static const struct type *with_kernel_contexts(struct host *host, const struct type *prototype, struct arena *arena)
{
	struct members declared = type_members(prototype);
	struct member *parameters = arena_memdup(arena, declared.items, declared.count * sizeof(*parameters));
	const struct type *contexts = kernel_type(host, "struct bpf_ctx_convert");

	for (size_t i = 0; contexts && i < declared.count; i++) {
		const struct type *type = parameters[i].type;
		const struct type *real =
			type->kind == TYPE_POINTER ? real_context(type_members(contexts), type->target) : NULL;

		if (real)
			parameters[i].type = type_pointer_to(arena, real);
	}
	return type_function(arena, prototype->target, (struct members){ parameters, declared.count },
			     prototype->is_variadic);
}

const struct type *program_real_prototype(struct host *host, const struct program_function *function,
					  struct arena *arena)
{
	return function && function->prototype ? with_kernel_contexts(host, function->prototype, arena) : NULL;
}
