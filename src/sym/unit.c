#include "sym/unit.h"

#include <dwarf.h>

#include "base/search.h"
#include "base/text.h"
#include "sym/die.h"

#define NO_SCOPE UINT32_MAX
/* Limits for damaged files. */
#define ORIGINS_MAX 8
#define RANGES_MAX (1 << 22)

/* Holds until the next row. Line 0 is code without a line, or no code. */
struct row {
	uint64_t address;
	uint32_t line;
	uint16_t column, file;
};

/* A function, or an inlined call of one. */
struct scope {
	const char *function;
	uint32_t caller, call_line;
	uint16_t call_file;
};

struct scope_range {
	uint64_t start;
	uint32_t size, scope;
};

struct unit {
	string_vec files; /* NULL for those that no code comes from */
	vec(struct row) rows;
	vec(struct row) statements; /* where each begins; several may at one address */
	vec(struct scope) scopes;
	vec(struct scope_range) ranges; /* callers before what they inline */
};

struct parser {
	struct unit *unit;
	struct source_files *names;
	const char *directory;
	Dwarf_Files *files;
	bool alone, needs_others;
	struct die_walk walk;
	size_t ranges_seen;
};

static uint64_t number_of(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value;

	return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) ? 0 : value;
}

static const char *string_of(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr(die, name, &attribute));
}

static const char *file_name(const struct unit *unit, uint16_t index)
{
	return index < unit->files.count ? unit->files.items[index] : NULL;
}

static uint16_t use_file(struct parser *parser, uint64_t index)
{
	string_vec *files = &parser->unit->files;

	if (index >= files->count)
		return UINT16_MAX;
	if (!files->items[index]) {
		const char *path = dwarf_filesrc(parser->files, index, NULL, NULL);

		files->items[index] = path ? source_files_add(parser->names, parser->directory, path) : NULL;
	}
	return (uint16_t)index;
}

static void add_statement(struct unit *unit, Dwarf_Line *line, struct row row)
{
	const struct row last = unit->statements.count ? *vec_last(&unit->statements) : (struct row){ 0 };
	bool begins;

	if (!dwarf_linebeginstatement(line, &begins) && begins &&
	    (last.address != row.address || last.line != row.line || last.file != row.file))
		vec_push(&unit->statements, row);
}

static void add_row(struct parser *parser, Dwarf_Line *line)
{
	struct unit *unit = parser->unit;
	struct row row = { 0 };
	int number, column;
	Dwarf_Files *files;
	size_t file;
	bool is_end;

	if (dwarf_lineaddr(line, &row.address) || dwarf_lineendsequence(line, &is_end))
		return;
	if (!is_end && !dwarf_lineno(line, &number) && !dwarf_linecol(line, &column) &&
	    !dwarf_line_file(line, &files, &file)) {
		row.line = (uint32_t)number;
		row.column = (uint16_t)column;
		row.file = use_file(parser, file);
		add_statement(unit, line, row);
	}
	/* Of several rows at one address, the last describes the instruction. */
	if (unit->rows.count && vec_last(&unit->rows)->address == row.address)
		unit->rows.count--;
	vec_push(&unit->rows, row);
}

static void add_rows(struct parser *parser, Dwarf_Die *root)
{
	size_t line_count, file_count;
	Dwarf_Lines *lines;

	if (dwarf_getsrclines(root, &lines, &line_count) || dwarf_getsrcfiles(root, &parser->files, &file_count))
		return;
	for (size_t i = 0; i < MIN(file_count, UINT16_MAX); i++)
		vec_push(&parser->unit->files, NULL);
	for (size_t i = 0; i < line_count; i++)
		add_row(parser, dwarf_onesrcline(lines, i));
}

static const char *function_name(struct parser *parser, Dwarf_Die die)
{
	for (int i = 0; i < ORIGINS_MAX; i++) {
		const char *name = string_of(&die, DW_AT_name);
		Dwarf_Attribute origin;

		if (name)
			return name;
		if (!dwarf_attr(&die, DW_AT_abstract_origin, &origin) &&
		    !dwarf_attr(&die, DW_AT_specification, &origin))
			break;
		if (parser->alone && dwarf_whatform(&origin) == DW_FORM_ref_addr) {
			parser->needs_others = true;
			break;
		}
		if (!dwarf_formref_die(&origin, &die))
			break;
	}
	return NULL;
}

/* Returns the new scope, or `caller` if the entry has no code. */
static uint32_t add_scope(struct parser *parser, Dwarf_Die *die, uint32_t caller)
{
	struct unit *unit = parser->unit;
	uint32_t index = (uint32_t)unit->scopes.count;
	struct scope scope = { .caller = caller };
	size_t known = unit->ranges.count;
	Dwarf_Addr base, start, end;

	for (ptrdiff_t next = 0;
	     parser->ranges_seen++ < RANGES_MAX && (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;)
		if (start && start < end)
			vec_push(&unit->ranges, (struct scope_range){ start, (uint32_t)(end - start), index });
	/* An inlined call with no code of its own can still hold others that have some. */
	if (unit->ranges.count == known && caller == NO_SCOPE)
		return NO_SCOPE;
	scope.function = function_name(parser, *die);
	if (caller != NO_SCOPE) {
		scope.call_file = use_file(parser, number_of(die, DW_AT_call_file));
		scope.call_line = (uint32_t)number_of(die, DW_AT_call_line);
	}
	vec_push(&unit->scopes, scope);
	return index;
}

static void add_scopes(struct parser *parser, Dwarf_Die *parent, uint32_t caller, unsigned int depth)
{
	die_each_child (die, parent) {
		int tag = dwarf_tag(die);

		if (!die_walk_step(&parser->walk, die, depth))
			return;
		if (tag == DW_TAG_subprogram)
			add_scopes(parser, die, add_scope(parser, die, NO_SCOPE), depth + 1);
		else if (tag == DW_TAG_inlined_subroutine)
			add_scopes(parser, die, add_scope(parser, die, caller), depth + 1);
		else if (tag == DW_TAG_lexical_block || tag == DW_TAG_namespace || tag == DW_TAG_module)
			add_scopes(parser, die, caller, depth + 1);
		if (parser->needs_others || parser->walk.is_lost)
			return;
	}
}

struct unit *unit_parse(Dwarf_Die *root, Dwarf_Die *entries, bool alone, struct source_files *files)
{
	const char *directory = string_of(root, DW_AT_comp_dir);
	struct parser parser = {
		.unit = xcalloc(1, sizeof(struct unit)),
		.names = files,
		.directory = directory ? directory : "",
		.alone = alone,
	};

	add_rows(&parser, root);
	add_scopes(&parser, entries, NO_SCOPE, 0);
	if (parser.walk.is_lost || parser.ranges_seen > RANGES_MAX)
		parser.unit->rows.count = 0; /* no line is better than one in the wrong function */
	if (parser.needs_others)
		unit_free(take(parser.unit));
	return parser.unit;
}

static const struct row *row_at(const struct unit *unit, uint64_t address)
{
	size_t low = count_leading(i, unit->rows.count, unit->rows.items[i].address <= address);

	return low ? &unit->rows.items[low - 1] : NULL;
}

static const struct scope *innermost_scope(const struct unit *unit, uint64_t address)
{
	for (size_t i = unit->ranges.count; i--;) {
		const struct scope_range *range = &unit->ranges.items[i];

		if (address - range->start < range->size)
			return &unit->scopes.items[range->scope];
	}
	return NULL;
}

static void describe_scope(const struct unit *unit, const struct scope *scope, struct arena *arena,
			   struct source_line *line)
{
	const struct scope *scopes = unit->scopes.items;
	struct inline_frame *frame;

	line->function = scope->function;
	for (const struct scope *inner = scope; inner->caller != NO_SCOPE; inner = &scopes[inner->caller])
		line->inlined_count++;
	if (!line->inlined_count)
		return;
	line->inlined = frame = arena_alloc(arena, line->inlined_count * sizeof(*frame));
	for (; scope->caller != NO_SCOPE; scope = &scopes[scope->caller])
		*frame++ = (struct inline_frame){ scopes[scope->caller].function, file_name(unit, scope->call_file),
						  scope->call_line, NULL };
}

/* Only their text tells which statements are about an `if`, so source_text_fill() picks among these. */
static void list_statements(const struct unit *unit, uint64_t address, struct arena *arena, struct source_line *line)
{
	const struct row *rows = unit->statements.items;
	size_t first = count_leading(i, unit->statements.count, rows[i].address < address);
	struct passed_if *statements;

	while (first + line->if_count < unit->statements.count && rows[first + line->if_count].address == address)
		line->if_count++;
	if (!line->if_count)
		return;
	line->ifs = statements = arena_alloc(arena, line->if_count * sizeof(*statements));
	for (size_t i = 0; i < line->if_count; i++)
		statements[i] = (struct passed_if){ .file = file_name(unit, rows[first + i].file),
						    .line = rows[first + i].line };
}

bool unit_line_at(const struct unit *unit, uint64_t address, struct arena *arena, struct source_line *line)
{
	const struct row *row = row_at(unit, address);
	const struct scope *scope;

	if (!row || !row->line || !file_name(unit, row->file))
		return false;
	*line = (struct source_line){ .file = file_name(unit, row->file), .line = row->line, .column = row->column };
	scope = innermost_scope(unit, address);
	if (scope)
		describe_scope(unit, scope, arena, line);
	list_statements(unit, address, arena, line);
	return true;
}

bool unit_inlines(Dwarf_Die *root, const char *name)
{
	die_each_child (die, root)
		if (dwarf_tag(die) == DW_TAG_subprogram && dwarf_hasattr(die, DW_AT_inline) &&
		    text_equal(string_of(die, DW_AT_name), name))
			return true;
	return false;
}

void unit_free(struct unit *unit)
{
	vec_free(&unit->files);
	vec_free(&unit->rows);
	vec_free(&unit->statements);
	vec_free(&unit->scopes);
	vec_free(&unit->ranges);
	free(unit);
}
