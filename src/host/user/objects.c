#include "host/user/objects.h"

#include <errno.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "arch/arch.h"
#include "base/file.h"
#include "host/debug_search.h"
#include "host/downloads.h"
#include "host/source_text.h"
#include "host/user/objects_search.h"

#define MINI_SYMBOLS ".gnu_debugdata"

/* Code that the loader maps. */
struct segment {
	uint64_t address, offset, size;
};

struct object {
	struct user_object public;
	int fd;
	struct stat status;
	struct elf_image image;
	const uint8_t *contents;
	vec(struct segment) segments;

	bool symbols_read, stripped;
	struct elf_symbols symbols;
	char *debug_path;		 /* of a separate file, or NULL */
	struct error *lack;		 /* why there is none, although it is needed */
	unsigned int searched_at;	 /* downloads_ended() at the time */
	struct elf_symbols late_symbols; /* from a debug file that came after `symbols` were handed out */

	bool lines_opened;
	struct build_lines lines;
	Dwarf_CFI *unwind_table;
};

struct user_objects {
	vec(struct object *) all; /* by number, from 1 */
};

static void object_free(struct object *object)
{
	dwarf_cfi_end(object->unwind_table);
	build_lines_close(&object->lines);
	error_free(object->lack);
	free(object->debug_path);
	elf_symbols_free(&object->symbols);
	elf_symbols_free(&object->late_symbols);
	vec_free(&object->segments);
	if (object->contents)
		munmap((void *)object->contents, object->status.st_size);
	elf_image_close(&object->image);
	close_indirect(&object->fd);
	free((char *)object->public.path);
	free((char *)object->public.access_path);
	free(object);
}

/* A file in another mount namespace, or a deleted one, can be reached only through the descriptor. */
static void name_object(struct object *object)
{
	cleanup_free char *link = xasprintf("/proc/self/fd/%d", object->fd);
	char path[PATH_MAX] = "";
	struct stat seen;
	bool is_visible =
		readlink(link, path, sizeof(path) - 1) > 0 && !stat(path, &seen) && same_inode(&seen, &object->status);

	object->public.path = xstrdup(*path ? path : link);
	object->public.access_path = xstrdup(is_visible ? path : link);
}

static struct error *check_kind(const struct object *object)
{
	const char *path = object->public.path;
	Elf64_Ehdr header = { 0 };
	ssize_t size;

	if (!S_ISREG(object->status.st_mode))
		return error_new("%s is not a regular file", path);
	size = pread(object->fd, &header, sizeof(header), 0);
	if (size < 0)
		return error_os(errno, "cannot read %s", path);
	if (!memcmp(header.e_ident, "#!", 2))
		return error_fix(error_new("%s is a script, not an ELF program", path),
				 "name its interpreter, or the program that it runs");
	if (memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
		return error_new("%s is not an ELF file", path);
	if ((size_t)size < sizeof(header))
		return error_new("%s is cut short", path);
	if (header.e_machine != arch.elf.machine || header.e_ident[EI_CLASS] != ELFCLASS64)
		return error_new("%s is not for %s, the only machine that lbrtrace knows", path, arch.description);
	if (header.e_type != ET_EXEC && header.e_type != ET_DYN)
		return error_fix(error_new("%s is neither a program nor a shared library", path),
				 "name the linked file; for a kernel module, use -k MODULE:FUNCTION");
	return NULL;
}

static struct error *read_segments(struct object *object)
{
	const char *path = object->public.path;
	GElf_Phdr header;
	size_t size = object->status.st_size;
	/* Uprobes put their breakpoints into every private mapping of the file, but not into a shared one. */
	void *contents = mmap(NULL, size, PROT_READ, MAP_SHARED, object->fd, 0);

	if (contents == MAP_FAILED)
		return error_os(errno, "cannot map %s", path);
	object->contents = contents;
	for (int i = 0; gelf_getphdr(object->image.elf, i, &header); i++) {
		if (header.p_type != PT_LOAD || !(header.p_flags & PF_X) || !header.p_filesz)
			continue;
		if (header.p_offset > size || header.p_filesz > size - header.p_offset)
			return error_new("%s is corrupt or cut short: its code reaches past its end", path);
		if (header.p_vaddr >> (OBJECT_SHIFT - 1))
			return error_fix(error_new("the code of %s is not at user addresses", path),
					 "for the kernel, use -k");
		vec_push(&object->segments, (struct segment){ header.p_vaddr, header.p_offset, header.p_filesz });
	}
	vec_each (section, &object->image.code)
		if (object->segments.count && section->section)
			return NULL;
	return error_fix(error_new("%s holds no code", path), "if it holds debug symbols, name the program itself");
}

static struct error *load(struct object *object)
{
	struct error *error;

	name_object(object);
	error = check_kind(object) ?: elf_image_open(object->public.access_path, &object->image);
	object->public.build = (struct build){ .name = object->public.path, .id = object->image.build_id };
	return error ?: read_segments(object);
}

struct error *user_object_open(struct host *host, const char *name, pid_t pid, const struct user_object **opened)
{
	cleanup_close int fd = -1;
	struct error *error = object_search(host, name, pid, &fd);
	struct object *object;
	struct stat status;

	if (error)
		return error;
	if (fstat(fd, &status))
		return error_os(errno, "cannot examine %s", name);
	if (!host->objects)
		host->objects = xcalloc(1, sizeof(*host->objects));
	vec_each (known, &host->objects->all) {
		if (same_inode(&(*known)->status, &status)) {
			*opened = &(*known)->public;
			return NULL;
		}
	}
	if (host->objects->all.count == OBJECTS_MAX)
		return error_new("cannot open %s: %d programs and libraries are open already", name, OBJECTS_MAX);
	object = xcalloc(1, sizeof(*object));
	*object = (struct object){ .public.viewpoint = pid, .fd = take_fd(&fd), .status = status, .image.fd = -1 };
	error = load(object);
	if (error) {
		object_free(object);
		return error;
	}
	vec_push(&host->objects->all, object);
	object->public.number = object->public.build.object = (uint32_t)host->objects->all.count;
	*opened = &object->public;
	return NULL;
}

static struct object *numbered(const struct host *host, uint32_t number)
{
	return number && host->objects && number <= host->objects->all.count ? host->objects->all.items[number - 1]
									     : NULL;
}

const struct user_object *user_object_at(struct host *host, uint64_t location)
{
	const struct object *object = numbered(host, location_object(location));

	return object ? &object->public : NULL;
}

const struct elf_image *user_object_image(struct host *host, const struct user_object *object)
{
	return &numbered(host, object->number)->image;
}

char *user_object_held_path(struct host *host, uint64_t location)
{
	return xasprintf("/proc/self/fd/%d", numbered(host, location_object(location))->fd);
}

/* A symbol table in a compressed ELF file of its own. */
static struct error *open_mini_symbols(const struct object *object, struct elf_image *image)
{
	struct cursor packed = section_contents(elf_image_section(&object->image, MINI_SYMBOLS));
	cleanup_close int fd = packed.left ? memfd_create(MINI_SYMBOLS, MFD_CLOEXEC) : -1;
	cleanup_free char *path = xasprintf("/proc/self/fd/%d", fd);

	if (!packed.left)
		return NULL;
	if (write(fd, packed.next, packed.left) != (ssize_t)packed.left)
		return error_os(errno, "cannot unpack it");
	return elf_image_open(path, image);
}

static void read_symbols(struct host *host, struct object *object, struct elf_symbols *symbols)
{
	cleanup(elf_image_close) struct elf_image debug = { .fd = -1 };

	if (object->debug_path) {
		log_debug(host->log, "the debug symbols of %s are in %s", object->public.path, object->debug_path);
		object->lack = elf_image_open(object->debug_path, &debug);
	} else {
		struct error *error = open_mini_symbols(object, &debug);

		if (error)
			log_error(host->log, error, "some symbols are missing: " MINI_SYMBOLS " cannot be read");
	}
	object->stripped = !elf_image_section(&object->image, ".symtab") && !elf_image_section(&debug, ".symtab");
	elf_symbols_read(&object->image, debug.elf ? &debug : NULL, user_location(object->public.number, 0),
			 object->public.path, symbols);
	if (symbols->is_partial)
		log_notice(host->log, "some symbols are missing: the symbol table of %s is corrupt",
			   object->public.path);
}

static struct object *with_symbols(struct host *host, uint32_t number)
{
	struct object *object = numbered(host, number);

	if (!object ||
	    (object->symbols_read && (!is_awaited(object->lack) || object->searched_at == downloads_ended(host))))
		return object;
	error_free(take(object->lack));
	if (!elf_image_section(&object->image, ".debug_info"))
		object->lack = object_debug_search(host, object->public.path, &object->image, &object->debug_path);
	object->searched_at = downloads_ended(host);
	if (!object->symbols_read)
		read_symbols(host, object, &object->symbols);
	else if (object->debug_path)
		read_symbols(host, object, &object->late_symbols);
	object->symbols_read = true;
	return object;
}

struct symbol_list user_functions(struct host *host, const struct user_object *object)
{
	const symbol_vec *functions = &with_symbols(host, object->number)->symbols.functions;

	return (struct symbol_list){ functions->items, functions->count };
}

unsigned int user_function_traits(struct host *host, const struct symbol *function)
{
	const struct elf_symbols *symbols = &numbered(host, location_object(function->start))->symbols;

	if ((uintptr_t)function - (uintptr_t)symbols->functions.items >= symbols->functions.count * sizeof(*function))
		symbols = &numbered(host, location_object(function->start))->late_symbols;
	return symbols->traits[function - symbols->functions.items];
}

bool user_object_is_stripped(struct host *host, const struct user_object *object)
{
	return with_symbols(host, object->number)->stripped;
}

const struct symbol *user_symbol_at(struct host *host, uint64_t location)
{
	const struct object *object = with_symbols(host, location_object(location));

	if (!object)
		return NULL;
	return symbol_holding(&object->symbols.functions, location)
		       ?: symbol_holding(&object->late_symbols.functions, location);
}

static struct object *with_lines(struct host *host, uint32_t number)
{
	struct object *object = with_symbols(host, number);
	struct error *error;

	if (!object || object->lines_opened || is_awaited(object->lack))
		return object;
	object->lines_opened = true;
	if (!object->lack) {
		object->lack =
			build_lines_open_own(object->debug_path ?: object->public.access_path, number, &object->lines);
		return object;
	}
	error = debug_search_gsym(host, &object->public.build, &object->lines);
	if (error || object->lines.file) {
		error_free(object->lack);
		object->lack = error;
	}
	return object;
}

static void explain_lack(const struct host *host, struct object *object)
{
	cleanup_free char *consequence = xasprintf("no source lines for %s", basename(object->public.path));

	log_error(host->log, take(object->lack), consequence);
}

struct signature user_signature(struct host *host, const struct symbol *function)
{
	const struct object *object = with_lines(host, location_object(function->start));

	if (object && object->lines.file)
		return build_signature_at(&object->lines, function->start);
	if (object && object->lack && (object->debug_path || elf_image_section(&object->image, ".debug_info")))
		return (struct signature){ .lack = object->lack->message };
	if (object && elf_image_section(&object->image, ".stab"))
		return (struct signature){ .lack = "its debug symbols are stabs, which lbrtrace does not read" };
	if (object && elf_image_section(&object->image, MINI_SYMBOLS))
		return (struct signature){ .lack = "its " MINI_SYMBOLS " has names but no types" };
	return (struct signature){ 0 };
}

void user_locals_at(struct host *host, uint64_t location, local_variable_vec *locals)
{
	const struct object *object = with_lines(host, location_object(location));

	if (object)
		build_locals_at(&object->lines, location, locals);
}

bool user_line_at(struct host *host, uint64_t location, struct source_line *line)
{
	struct object *object = with_lines(host, location_object(location));
	const struct symbol *symbol = user_symbol_at(host, location);

	*line = (struct source_line){ 0 };
	if (object && object->lack && !is_awaited(object->lack))
		explain_lack(host, object);
	if (!object || !build_lines_at(&object->lines, location, host->log, line))
		return false;
	if (!line->function && symbol)
		line->function = symbol->name;
	source_text_fill(host, object->lines.file, NULL, line);
	return true;
}

bool user_frame_rule(struct host *host, uint64_t location, struct frame_rule *rule)
{
	struct object *object = numbered(host, location_object(location));

	if (object && !object->unwind_table)
		object->unwind_table = dwarf_getcfi_elf(object->image.elf);
	return object && object->unwind_table && frame_rule_at(object->unwind_table, location_address(location), rule);
}

static bool find_code(const struct object *object, uint64_t location, size_t size, uint64_t *offset)
{
	if (!object)
		return false;
	vec_each (segment, &object->segments) {
		uint64_t inside = location_address(location) - segment->address;

		if (inside < segment->size && size <= segment->size - inside) {
			*offset = segment->offset + inside;
			return true;
		}
	}
	return false;
}

bool user_object_has_section(struct host *host, const struct user_object *object, const char *name)
{
	return elf_image_section(&numbered(host, object->number)->image, name);
}

void user_code_bounds(struct host *host, const struct user_object *object, uint64_t *start, uint64_t *end)
{
	*start = UINT64_MAX;
	*end = 0;
	vec_each (segment, &numbered(host, object->number)->segments) {
		*start = MIN(*start, user_location(object->number, segment->address));
		*end = MAX(*end, user_location(object->number, segment->address + segment->size));
	}
}

bool user_file_offset(struct host *host, uint64_t location, uint64_t *offset)
{
	return find_code(numbered(host, location_object(location)), location, 1, offset);
}

uint64_t user_location_of_offset(struct host *host, const struct user_object *object, uint64_t offset)
{
	vec_each (segment, &numbered(host, object->number)->segments)
		if (offset - segment->offset < segment->size)
			return user_location(object->number, segment->address + (offset - segment->offset));
	return 0;
}

const uint8_t *user_code(struct host *host, uint64_t location, size_t size)
{
	const struct object *object = numbered(host, location_object(location));
	uint64_t offset;

	return find_code(object, location, size, &offset) ? object->contents + offset : NULL;
}

void user_objects_close(struct user_objects *objects)
{
	if (!objects)
		return;
	vec_each (object, &objects->all)
		object_free(*object);
	vec_free(&objects->all);
	free(objects);
}
