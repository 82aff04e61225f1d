/* Turns what the kernel tells about one program into its entry. */
#include <bpf/btf.h>
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>

#include "base/text.h"
#include "host/bpf/calls.h"
#include "host/bpf/program_cache.h"
#include "host/bpf/tail_calls.h"
#include "type/library.h"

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

int program_outline(struct programs *programs, int fd, struct program_entry **entry)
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
