#include "host/bpf/programs.h"

#include <errno.h>
#include <inttypes.h>

#include "base/search.h"
#include "host/bpf/calls.h"
#include "host/bpf/program_cache.h"
#include "host/bpf/tail_calls.h"
#include "host/features.h"
#include "type/library.h"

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
