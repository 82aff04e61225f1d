#include "sym/gsym.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/cursor.h"
#include "base/search.h"
#include "base/text.h"

#define MAGIC "MYSG"
#define MAGIC_SIZE 4
#define VERSION 1
#define UUID_ROOM 20
#define WORD sizeof(uint32_t)
/* A limit for damaged files. */
#define INLINE_DEPTH_MAX 256

enum part_type {
	PART_END,
	PART_LINES,
	PART_INLINING,
};

enum line_opcode {
	LINES_END,
	LINES_SET_FILE,
	LINES_ADVANCE_ADDRESS,
	LINES_ADVANCE_LINE,
	LINES_FIRST_SPECIAL,
};

struct gsym {
	const char *path;
	const uint8_t *bytes;
	size_t size;
	struct build_id id;

	uint64_t base;
	size_t function_count, start_size, file_count;
	const uint8_t *starts, *offsets, *files; /* the tables, whose bounds are checked */
	struct cursor strings;

	struct source_files *names;
	char *root; /* of the source tree; NULL until a file is named */
};

struct function_parts {
	const char *name;
	uint64_t start, size;
	struct cursor lines, inlining;
};

bool is_gsym(int fd)
{
	char magic[MAGIC_SIZE];

	return pread(fd, magic, MAGIC_SIZE, 0) == MAGIC_SIZE && !memcmp(magic, MAGIC, MAGIC_SIZE);
}

static struct error *corrupt(const struct gsym *gsym, const char *why)
{
	return error_fix(error_new("%s is corrupt or cut short: %s", gsym->path, why),
			 "copy it again, or make it anew with llvm-gsymutil --convert");
}

static uint64_t entry_of(const uint8_t *table, size_t index, size_t size)
{
	struct cursor entry = cursor_over(table + index * size, size);

	return cursor_integer(&entry, size);
}

static uint64_t start_of(const struct gsym *gsym, size_t index)
{
	return gsym->base + entry_of(gsym->starts, index, gsym->start_size);
}

/* NULL if it is outside the table. */
static const char *string_at(const struct gsym *gsym, uint64_t offset)
{
	return offset < gsym->strings.left ? (const char *)gsym->strings.next + offset : NULL;
}

static struct cursor from_offset(const struct gsym *gsym, uint64_t offset)
{
	struct cursor cursor = cursor_over(gsym->bytes, gsym->size);

	cursor_bytes(&cursor, offset);
	return cursor;
}

static bool read_function(const struct gsym *gsym, size_t index, struct function_parts *function)
{
	struct cursor cursor = from_offset(gsym, entry_of(gsym->offsets, index, WORD));
	uint64_t type;

	*function = (struct function_parts){ .start = start_of(gsym, index), .size = cursor_integer(&cursor, WORD) };
	function->name = string_at(gsym, cursor_integer(&cursor, WORD));
	do {
		const void *bytes;
		size_t size;

		type = cursor_integer(&cursor, WORD);
		size = cursor_integer(&cursor, WORD);
		bytes = cursor_bytes(&cursor, size);
		if (type == PART_LINES)
			function->lines = cursor_over(bytes, size);
		else if (type == PART_INLINING)
			function->inlining = cursor_over(bytes, size);
	} while (type != PART_END && !cursor.failed);
	return !cursor.failed && function->name;
}

static const uint8_t *take_table(const struct gsym *gsym, struct cursor *cursor, size_t count, size_t entry_size)
{
	size_t at = gsym->size - cursor->left;

	cursor_bytes(cursor, ROUND_UP(at, entry_size) - at);
	return cursor_bytes(cursor, count * entry_size);
}

static struct error *read_tables(struct gsym *gsym)
{
	struct cursor cursor = from_offset(gsym, MAGIC_SIZE), strings;
	unsigned int version = cursor_integer(&cursor, 2);
	size_t id_size, strings_size;
	const uint8_t *id;

	if (!cursor.failed && version != VERSION)
		return error_fix(
			error_new("%s has GSYM version %u, and lbrtrace reads only %d", gsym->path, version, VERSION),
			"make it with the llvm-gsymutil of LLVM 14 to 19");
	gsym->start_size = cursor_integer(&cursor, 1);
	id_size = cursor_integer(&cursor, 1);
	gsym->base = cursor_integer(&cursor, 8);
	gsym->function_count = cursor_integer(&cursor, WORD);
	strings = from_offset(gsym, cursor_integer(&cursor, WORD));
	strings_size = cursor_integer(&cursor, WORD);
	id = cursor_bytes(&cursor, UUID_ROOM);
	if (cursor.failed || id_size > UUID_ROOM || gsym->start_size > 8 || __builtin_popcountl(gsym->start_size) != 1)
		return corrupt(gsym, "its header is not valid");
	build_id_set(&gsym->id, id, id_size);
	gsym->starts = take_table(gsym, &cursor, gsym->function_count, gsym->start_size);
	gsym->offsets = take_table(gsym, &cursor, gsym->function_count, WORD);
	gsym->file_count = cursor_integer(&cursor, WORD);
	gsym->files = take_table(gsym, &cursor, 2 * gsym->file_count, WORD);
	gsym->strings = cursor_over(cursor_bytes(&strings, strings_size), strings_size);
	if (cursor.failed || strings.failed)
		return corrupt(gsym, "a table reaches past its end");
	if (!strings_size || gsym->strings.next[strings_size - 1])
		return corrupt(gsym, "its last string has no end");
	return NULL;
}

/* Functions are stored last, so a cut shows in the one that is furthest in. The rest are checked when they are used. */
static struct error *check_index(const struct gsym *gsym)
{
	struct function_parts function;
	size_t furthest = 0;

	for (size_t i = 1; i < gsym->function_count; i++) {
		if (start_of(gsym, i) < start_of(gsym, i - 1))
			return corrupt(gsym, "its addresses are out of order");
		if (entry_of(gsym->offsets, i, WORD) > entry_of(gsym->offsets, furthest, WORD))
			furthest = i;
	}
	if (gsym->function_count && !read_function(gsym, furthest, &function))
		return corrupt(gsym, "a function reaches past its end");
	if (gsym->function_count && gsym->file_count > 1)
		return NULL;
	return error_fix(error_new("%s has no line information", gsym->path),
			 "make it from a file that has debug symbols");
}

struct error *gsym_open(const char *path, int fd, struct source_files *files, struct gsym **opened)
{
	struct stat status;
	void *bytes = fstat(fd, &status) ? MAP_FAILED : mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	struct error *error;
	struct gsym *gsym;

	if (bytes == MAP_FAILED)
		return error_os(errno, "cannot map %s", path);
	gsym = xcalloc(1, sizeof(*gsym));
	*gsym = (struct gsym){ .path = path, .bytes = bytes, .size = status.st_size, .names = files };
	error = read_tables(gsym) ?: check_index(gsym);
	if (error)
		gsym_close(gsym);
	else
		*opened = gsym;
	return error;
}

const struct build_id *gsym_build_id(const struct gsym *gsym)
{
	return &gsym->id;
}

const char *gsym_function(const struct gsym *gsym, size_t index, uint64_t *address)
{
	struct cursor cursor;

	if (index >= gsym->function_count)
		return NULL;
	*address = start_of(gsym, index);
	cursor = from_offset(gsym, entry_of(gsym->offsets, index, WORD) + WORD);
	return string_at(gsym, cursor_integer(&cursor, WORD)) ?: "";
}

static size_t functions_up_to(const struct gsym *gsym, uint64_t address)
{
	return count_leading(i, gsym->function_count, start_of(gsym, i) <= address);
}

bool gsym_function_at(const struct gsym *gsym, uint64_t address, struct symbol *symbol)
{
	size_t before = functions_up_to(gsym, address);
	struct function_parts function;

	if (!before || !read_function(gsym, before - 1, &function) || address - function.start >= function.size)
		return false;
	*symbol = (struct symbol){ .name = function.name, .start = function.start, .size = function.size };
	return true;
}

static bool file_at(const struct gsym *gsym, uint64_t index, const char **folder, const char **name)
{
	if (index >= gsym->file_count)
		return false;
	*folder = string_at(gsym, entry_of(gsym->files, 2 * index, WORD));
	*name = string_at(gsym, entry_of(gsym->files, 2 * index + 1, WORD));
	return *folder && *name;
}

/* Cuts `root` down to the folders that `folder` starts with too. */
static void keep_shared(char *root, const char *folder)
{
	size_t shared = 0;

	for (size_t i = 0;; i++) {
		if ((!root[i] || root[i] == '/') && (!folder[i] || folder[i] == '/'))
			shared = i;
		if (!root[i] || root[i] != folder[i])
			break;
	}
	root[shared] = '\0';
}

/* GSYM does not say where the compiler ran. A kernel's tree is the one with init/main.c; any other holds all sources.
 */
static char *find_root(const struct gsym *gsym)
{
	cleanup_free char *root = NULL;
	const char *folder, *name;

	for (size_t i = 1; file_at(gsym, i, &folder, &name); i++) {
		if (text_equal(name, "main.c") && ends_with(folder, "/init"))
			return xstrndup(folder, strlen(folder) - strlen("/init"));
		if (ends_with(name, ".h") || starts_with(folder, "/usr/include"))
			continue;
		if (root)
			keep_shared(root, folder);
		else
			root = xstrdup(folder);
	}
	return root ? take(root) : xstrdup("");
}

/* File 0 is none. An index that is not in the table fails the cursor that it came from. */
static const char *file_name(struct gsym *gsym, uint64_t index, struct cursor *origin)
{
	cleanup_free char *path = NULL;
	const char *folder, *name;

	if (!file_at(gsym, index, &folder, &name)) {
		origin->failed = true;
		return NULL;
	}
	if (!*name)
		return NULL;
	if (!gsym->root)
		gsym->root = find_root(gsym);
	path = xasprintf("%s%s%s", folder, *folder ? "/" : "", name);
	return source_files_add(gsym->names, gsym->root, path);
}

static int64_t read_signed(struct cursor *cursor)
{
	size_t before = cursor->left, bits;
	uint64_t value = cursor_varint(cursor);

	bits = 7 * (before - cursor->left);
	if (!cursor->failed && bits < 64 && value >> (bits - 1))
		value |= UINT64_MAX << bits;
	return (int64_t)value;
}

struct row {
	uint64_t address, file;
	uint32_t line;
};

typedef vec(struct row) row_vec;

/* The rows of the last address that is not past `address`. */
static void find_rows(struct cursor *table, uint64_t start, uint64_t address, row_vec *rows)
{
	uint64_t least_step = read_signed(table), step_count = read_signed(table) - least_step + 1;
	struct row row = { .address = start, .file = 1, .line = cursor_varint(table) };

	table->failed |= !step_count;
	while (!table->failed) {
		uint64_t opcode = cursor_integer(table, 1);

		if (opcode == LINES_END)
			return;
		if (opcode == LINES_SET_FILE) {
			row.file = cursor_varint(table);
			continue;
		}
		if (opcode == LINES_ADVANCE_LINE) {
			row.line += read_signed(table);
			continue;
		}
		if (opcode == LINES_ADVANCE_ADDRESS) {
			row.address += cursor_varint(table);
		} else {
			row.line += least_step + (opcode - LINES_FIRST_SPECIAL) % step_count;
			row.address += (opcode - LINES_FIRST_SPECIAL) / step_count;
		}
		if (row.address > address)
			return;
		if (rows->count && vec_last(rows)->address != row.address)
			rows->count = 0;
		vec_push(rows, row);
	}
}

/* The function itself, or an inlined call. */
struct scope {
	const char *function;
	uint64_t call_file;
	uint32_t call_line;
};

struct scope_walk {
	const struct gsym *gsym;
	struct cursor *tree;
	uint64_t address;
	vec(struct scope) holding; /* outermost first */
};

/* Reads one scope and all inside it. False at the end of a list of them. */
static bool walk_scope(struct scope_walk *walk, uint64_t base, size_t depth, bool may_hold)
{
	struct cursor *tree = walk->tree;
	size_t range_count = cursor_count(tree);
	bool holds = false, has_children;
	uint64_t first = 0;
	struct scope scope;

	tree->failed |= depth > INLINE_DEPTH_MAX;
	if (!range_count || tree->failed)
		return false;
	for (size_t i = 0; i < range_count; i++) {
		uint64_t start = base + cursor_varint(tree), size = cursor_varint(tree);

		first = i ? first : start;
		holds |= walk->address - start < size;
	}
	has_children = cursor_integer(tree, 1);
	scope.function = string_at(walk->gsym, cursor_integer(tree, WORD));
	scope.call_file = cursor_varint(tree);
	scope.call_line = cursor_varint(tree);
	tree->failed |= !scope.function;
	holds &= may_hold && walk->holding.count == depth;
	if (holds)
		vec_push(&walk->holding, scope);
	while (has_children && walk_scope(walk, first, depth + 1, holds))
		;
	return !tree->failed;
}

static void describe_scopes(struct gsym *gsym, struct function_parts *function, uint64_t address, struct arena *arena,
			    struct source_line *line)
{
	struct scope_walk walk = { .gsym = gsym, .tree = &function->inlining, .address = address };
	struct inline_frame *frame;

	line->function = function->name;
	if (function->inlining.left && walk_scope(&walk, function->start, 0, true) && walk.holding.count > 1) {
		walk.holding.items[0].function = function->name;
		line->function = vec_last(&walk.holding)->function;
		line->inlined_count = walk.holding.count - 1;
		line->inlined = frame = arena_alloc(arena, line->inlined_count * sizeof(*frame));
		for (const struct scope *scope = vec_last(&walk.holding); scope > walk.holding.items; scope--)
			*frame++ =
				(struct inline_frame){ scope[-1].function, file_name(gsym, scope->call_file, walk.tree),
						       scope->call_line, NULL };
	}
	vec_free(&walk.holding);
}

/* GSYM has no flag for the start of a statement, but a row that describes no instruction can only be one. */
static void list_statements(struct gsym *gsym, const row_vec *rows, struct cursor *origin, struct arena *arena,
			    struct source_line *line)
{
	struct passed_if *statements;

	line->if_count = rows->count - 1;
	if (!line->if_count)
		return;
	line->ifs = statements = arena_alloc(arena, line->if_count * sizeof(*statements));
	for (size_t i = 0; i < line->if_count; i++)
		statements[i] = (struct passed_if){ .file = file_name(gsym, rows->items[i].file, origin),
						    .line = rows->items[i].line };
}

struct error *gsym_line_at(struct gsym *gsym, uint64_t address, struct arena *arena, struct source_line *line)
{
	size_t before = functions_up_to(gsym, address);
	cleanup_vec row_vec rows = { 0 };
	struct source_line found = { 0 };
	struct function_parts function;

	if (!before)
		return NULL;
	if (!read_function(gsym, before - 1, &function))
		return corrupt(gsym, "a function is not valid");
	if (address - function.start >= function.size || !function.lines.left)
		return NULL;
	find_rows(&function.lines, function.start, address, &rows);
	if (rows.count) {
		found.file = file_name(gsym, vec_last(&rows)->file, &function.lines);
		found.line = vec_last(&rows)->line;
		describe_scopes(gsym, &function, address, arena, &found);
		if (rows.items[0].address == address)
			list_statements(gsym, &rows, &function.lines, arena, &found);
	}
	if (function.lines.failed || function.inlining.failed)
		return corrupt(gsym, "the lines of a function are not valid");
	if (found.file && found.line)
		*line = found;
	return NULL;
}

void gsym_close(struct gsym *gsym)
{
	if (!gsym)
		return;
	munmap((void *)gsym->bytes, gsym->size);
	free(gsym->root);
	free(gsym);
}
