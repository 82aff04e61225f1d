#include "sym/debug_file.h"

#include <elfutils/libdw.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "sym/dwarf_types.h"
#include "sym/elf_check.h"
#include "sym/elf_image.h"
#include "sym/elf_symbols.h"
#include "sym/gsym.h"
#include "sym/split_unit.h"
#include "sym/unit.h"
#include "sym/unit_index.h"

/* The file to which dwz has moved the DWARF that several files share. */

struct supplement {
	struct elf_image image;
	Dwarf *dwarf; /* NULL if there is none, or it was not found */
};

#define LINK_SECTION ".gnu_debugaltlink"

static void try_file(struct supplement *supplement, const char *path, const struct build_id *id)
{
	struct elf_image *image = &supplement->image;
	struct error *error;

	if (supplement->dwarf)
		return;
	error = elf_image_open(path, image) ?: elf_image_load_dwarf(image);
	if (!error && text_equal(image->build_id.hex, id->hex)) {
		section_hide(elf_image_section(image, LINK_SECTION));
		supplement->dwarf = dwarf_begin_elf(image->elf, DWARF_C_READ, NULL);
	}
	if (!supplement->dwarf)
		elf_image_close(image);
	error_free(error);
}

/*
 * Call it before libdw sees `owner`, which is at `path`. It hides the link from libdw, which would open whatever that
 * names, unchecked.
 */
static void supplement_open(const char *path, const struct elf_image *owner, struct supplement *supplement)
{
	Elf_Scn *section = elf_image_section(owner, LINK_SECTION);
	struct cursor link = section_contents(section);
	const char *name = cursor_text(&link);
	cleanup_free char *installed = NULL, *real = NULL, *beside = NULL;
	struct build_id id;

	section_hide(section);
	if (!name || !build_id_set(&id, link.next, link.left))
		return;
	installed = xasprintf("/usr/lib/debug/.build-id/%.2s/%s.debug", id.hex, id.hex + 2);
	real = realpath(path, NULL) ?: xstrdup(path);
	beside = xasprintf("%.*s%s", *name == '/' ? 0 : (int)(basename(real) - real), real, name);
	try_file(supplement, installed, &id);
	try_file(supplement, beside, &id);
}

/* Takes a zeroed one too. */
static void supplement_close(struct supplement *supplement)
{
	if (!supplement->dwarf)
		return;
	dwarf_end(supplement->dwarf);
	elf_image_close(&supplement->image);
}

#define NAME_OFFSETS_MAX 8

struct debug_file {
	char *path;
	struct gsym *gsym; /* in place of the image and its DWARF */
	struct error *damage;
	bool told_of_damage;

	struct elf_image image;
	Elf_Scn *info_section;
	struct cursor info;
	Dwarf *dwarf;
	struct supplement supplement;

	struct elf_symbols symbols;
	bool symbols_read;
	struct unit_index index;
	struct table units; /* by offset */
	struct table lines; /* by address; without a file where there is no line */
	struct source_files sources;
	struct dwarf_types types;
	struct arena arena;
};

static struct error *check_build(const struct debug_file *file, const struct build_id *wanted)
{
	const char *found = debug_file_build_id(file)->hex;

	if (!wanted || text_equal(found, wanted->hex) || (file->gsym && !*found))
		return NULL;
	return error_new("%s is from another build: its build ID is %s, not %s", file->path, *found ? found : "missing",
			 wanted->hex);
}

static struct error *load_dwarf(struct debug_file *file)
{
	struct error *error;

	file->info_section = elf_image_section(&file->image, ".debug_info");
	if (!file->info_section || !elf_image_section(&file->image, ".debug_line"))
		return error_new("%s has no line information", file->path);
	error = elf_image_load_dwarf(&file->image);
	if (error)
		return error_wrap(error, "%s", file->path);
	supplement_open(file->path, &file->image, &file->supplement);
	file->dwarf = dwarf_begin_elf(file->image.elf, DWARF_C_READ, NULL);
	if (!file->dwarf)
		return error_new("cannot read the DWARF of %s: %s", file->path, dwarf_errmsg(-1));
	file->info = section_contents(file->info_section);
	dwarf_setalt(file->dwarf, file->supplement.dwarf);
	unit_index_open(&file->index, &file->image, file->dwarf);
	return NULL;
}

/* Reads little more than headers. Close the file even if this fails. */
static struct error *begin(const char *path, struct debug_file **begun)
{
	struct debug_file *file = *begun = xcalloc(1, sizeof(*file));
	cleanup_close int fd = -1;
	uint64_t stored_size;
	struct error *error = open_decompressed(path, &fd, &stored_size);

	file->path = xstrdup(path);
	file->image.fd = -1;
	if (error)
		return error;
	if (is_gsym(fd))
		return gsym_open(file->path, fd, &file->sources, &file->gsym);
	return elf_image_adopt(path, take_fd(&fd), stored_size, &file->image);
}

struct error *debug_file_open(const char *path, const struct build_id *wanted, struct debug_file **file)
{
	struct debug_file *opened;
	struct error *error = begin(path, &opened) ?: check_build(opened, wanted);

	if (!error && !opened->gsym)
		error = load_dwarf(opened);
	if (error)
		debug_file_close(opened);
	else
		*file = opened;
	return error;
}

struct error *file_build_id(const char *path, struct build_id *id)
{
	struct debug_file *file;
	struct error *error = begin(path, &file);

	*id = *debug_file_build_id(file);
	debug_file_close(file);
	return error;
}

const char *debug_file_path(const struct debug_file *file)
{
	return file->path;
}

const struct build_id *debug_file_build_id(const struct debug_file *file)
{
	return file->gsym ? gsym_build_id(file->gsym) : &file->image.build_id;
}

bool debug_file_is_dwarf(const struct debug_file *file)
{
	return !file->gsym;
}

void debug_file_each_function(const struct debug_file *file, function_visitor *visit, void *context)
{
	Elf_Scn *section = elf_image_section(&file->image, ".symtab");
	Elf_Data *table = elf_getdata(section, NULL);
	const char *name;
	uint64_t address;
	GElf_Shdr header;
	GElf_Sym symbol;

	for (size_t i = 0; file->gsym && (name = gsym_function(file->gsym, i, &address)); i++)
		visit(context, name, address);
	if (!table || !gelf_getshdr(section, &header))
		return;
	for (int i = 0; gelf_getsym(table, i, &symbol); i++)
		if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC)
			visit(context, elf_strptr(file->image.elf, header.sh_link, symbol.st_name) ?: "",
			      symbol.st_value);
}

bool debug_file_function_at(struct debug_file *file, uint64_t address, struct symbol *function)
{
	const struct symbol *found;

	if (file->gsym)
		return gsym_function_at(file->gsym, address, function);
	if (!file->symbols_read)
		elf_symbols_read(&file->image, NULL, 0, NULL, &file->symbols);
	file->symbols_read = true;
	found = symbol_holding(&file->symbols.functions, address);
	if (found)
		*function = *found;
	return found;
}

const code_section_vec *debug_file_code(const struct debug_file *file)
{
	return &file->image.code;
}

const struct source_file *debug_file_source(const struct debug_file *file, const char *name)
{
	return source_files_find(&file->sources, name);
}

static bool find_root(Dwarf *dwarf, uint64_t offset, Dwarf_Die *root)
{
	size_t header_size;
	Dwarf_Off next;

	return dwarf && !dwarf_nextcu(dwarf, offset, &next, &header_size, NULL, NULL, NULL) &&
	       dwarf_offdie(dwarf, offset + header_size, root);
}

/*
 * To reach a unit, libdw visits all those before it: thousands of pages of a large file. So until end_alone() it is
 * shown a .debug_info that starts at the unit, and `file->dwarf` must not be used.
 */
static Dwarf *begin_alone(struct debug_file *file, uint64_t offset)
{
	if (offset >= file->info.left)
		return NULL;
	section_replace(file->info_section, file->info.next + offset, file->info.left - offset);
	return dwarf_begin_elf(file->image.elf, DWARF_C_READ, NULL);
}

static void end_alone(struct debug_file *file, Dwarf *dwarf)
{
	dwarf_end(dwarf);
	section_replace(file->info_section, file->info.next, file->info.left);
}

static const struct unit *unit_at_offset(struct debug_file *file, uint64_t offset)
{
	struct unit *unit = table_get(&file->units, offset);
	Dwarf_Die root;

	if (unit)
		return unit;
	if (!file->supplement.dwarf) {
		Dwarf *dwarf = begin_alone(file, offset);

		if (find_root(dwarf, 0, &root) && !unit_is_skeleton(&root))
			unit = unit_parse(&root, &root, true, &file->sources);
		end_alone(file, dwarf);
	}
	if (!unit && find_root(file->dwarf, offset, &root)) {
		Dwarf_Die entries = root;

		split_unit_follow(file->path, &entries, &file->arena);
		unit = unit_parse(&root, &entries, false, &file->sources);
	}
	if (unit)
		table_put(&file->units, offset, unit);
	return unit;
}

static bool find_unit(struct debug_file *file, uint64_t address, Dwarf_Die *root)
{
	const struct unit_range *range = file->gsym ? NULL : unit_index_find(&file->index, address);

	return range && find_root(file->dwarf, range->unit, root);
}

struct signature debug_file_signature(struct debug_file *file, uint64_t address)
{
	const char *lack = file->gsym ? "GSYM has no types" : "its debug symbols do not describe it";
	Dwarf_Die root;

	if (find_unit(file, address, &root))
		lack = split_unit_follow(file->path, &root, &file->arena);
	return lack ? (struct signature){ .lack = lack } : signature_at(&file->types, &root, address);
}

void debug_file_locals(struct debug_file *file, uint64_t address, local_variable_vec *locals)
{
	Dwarf_Die root;

	if (find_unit(file, address, &root) && !split_unit_follow(file->path, &root, &file->arena))
		locals_at(&file->types, &root, address, locals);
}

static void find_line(struct debug_file *file, uint64_t address, struct source_line *line)
{
	const struct unit_range *range;
	const struct unit *unit;

	if (file->gsym) {
		file->damage = error_first(file->damage, gsym_line_at(file->gsym, address, &file->arena, line));
		return;
	}
	range = unit_index_find(&file->index, address);
	unit = range ? unit_at_offset(file, range->unit) : NULL;
	if (unit)
		unit_line_at(unit, address, &file->arena, line);
}

struct error *debug_file_take_damage(struct debug_file *file)
{
	if (!file->damage || file->told_of_damage)
		return NULL;
	file->told_of_damage = true;
	return take(file->damage);
}

bool debug_file_line_at(struct debug_file *file, uint64_t address, struct source_line *line)
{
	struct source_line *known = table_get(&file->lines, address);

	if (!known) {
		known = arena_new(&file->arena, struct source_line);
		find_line(file, address, known);
		table_put(&file->lines, address, known);
	}
	*line = *known;
	return line->file;
}

/* Linkers store a string as the tail of a longer one, so there can be several candidates. */
static void find_string_offsets(const struct debug_file *file, const char *name, u64_vec *offsets)
{
	struct cursor strings = section_contents(elf_image_section(&file->image, ".debug_str"));
	const uint8_t *match;

	for (size_t at = 0; at < strings.left && offsets->count <= NAME_OFFSETS_MAX; at++) {
		match = memmem(strings.next + at, strings.left - at, name, strlen(name) + 1);
		if (!match)
			break;
		at = (size_t)(match - strings.next);
		vec_push(offsets, at);
	}
}

static bool mentions_any(struct cursor unit, const u64_vec *offsets)
{
	vec_each (offset, offsets)
		if (unit.left && memmem(unit.next, unit.left, offset, sizeof(uint32_t)))
			return true;
	return false;
}

/* Keeps a pass over the whole file from making it all resident. */
static void release_pages(const struct debug_file *file)
{
	size_t size;
	char *mapping = elf_rawfile(file->image.elf, &size);

	/* Where libelf could not map the file it holds a copy on the heap, which is never aligned to a page. */
	if (mapping && size > SMALL_INFO_SIZE && (uintptr_t)mapping % (uintptr_t)getpagesize() == 0)
		madvise(mapping, size, MADV_DONTNEED);
}

static bool inlined_in_unit(struct debug_file *file, uint64_t offset, const char *name)
{
	Dwarf_Die root;
	Dwarf *dwarf;
	bool found;

	if (file->supplement.dwarf)
		return find_root(file->dwarf, offset, &root) && unit_inlines(&root, name);
	dwarf = begin_alone(file, offset);
	found = find_root(dwarf, 0, &root) && unit_inlines(&root, name);
	end_alone(file, dwarf);
	return found;
}

bool debug_file_inlines(struct debug_file *file, const char *name, uint64_t patience_ns)
{
	uint64_t deadline = monotonic_ns() + patience_ns, released = 0;
	cleanup_vec u64_vec offsets = { 0 };
	struct cursor rest = file->info;
	bool can_skip;

	find_string_offsets(file, name, &offsets);
	if (!offsets.count)
		return false;
	can_skip = offsets.count <= NAME_OFFSETS_MAX && !elf_image_section(&file->image, ".debug_str_offsets");
	while (rest.left && monotonic_ns() < deadline) {
		uint64_t offset = file->info.left - rest.left;
		size_t offset_size;
		struct cursor unit = section_take_unit(&rest, &offset_size);

		if ((!can_skip || mentions_any(unit, &offsets)) && inlined_in_unit(file, offset, name))
			return true;
		if (offset - released > SMALL_INFO_SIZE) {
			release_pages(file);
			released = offset;
		}
	}
	return false;
}

void debug_file_close(struct debug_file *file)
{
	if (!file)
		return;
	table_each (slot, &file->units)
		unit_free(slot->value);
	table_free(&file->units);
	table_free(&file->lines);
	elf_symbols_free(&file->symbols);
	unit_index_free(&file->index);
	dwarf_types_free(&file->types);
	source_files_free(&file->sources);
	arena_free(&file->arena);
	dwarf_end(file->dwarf);
	supplement_close(&file->supplement);
	elf_image_close(&file->image);
	gsym_close(file->gsym);
	error_free(file->damage);
	free(file->path);
	free(file);
}
