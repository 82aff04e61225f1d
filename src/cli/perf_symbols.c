#include "cli/perf_symbols.h"

#include <glob.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "arch/arch.h"
#include "base/file.h"
#include "base/text.h"
#include "host/downloads.h"
#include "host/source_text.h"
#include "host/user/objects_search.h"
#include "sym/debuginfod.h"
#include "sym/elf_symbols.h"
#include "sym/kallsyms.h"

#define ADDRESS_END (UINT64_C(1) << OBJECT_SHIFT)

struct perf_file {
	struct elf_image image;
	char *path; /* NULL if none was found */
};

/* The files, on this machine, of the very build that a perf.data names. Set the first four in a zeroed one. */
struct perf_files {
	struct host *host;
	const string_vec *binaries; /* --binary */
	const struct perf_object *object;
	const char *build_id;

	struct perf_file code, dwarf; /* they may be one file */
	struct error *refusal;	      /* of the first file that exists but will not do */
};

/* perf keeps at most 20 bytes of an ID, and old versions pad a shorter one with zeros. */
static bool is_same_build(const char *recorded, const struct build_id *id)
{
	size_t length = MIN(strlen(id->hex), PERF_BUILD_ID_DIGITS);

	return length && !strncmp(recorded, id->hex, length) && !recorded[length + strspn(recorded + length, "0")];
}

static void keep(struct perf_file *file, const char *path)
{
	struct error *error;

	if (file->path)
		return;
	error = elf_image_open(path, &file->image);
	if (error)
		elf_image_close(&file->image);
	else
		file->path = xstrdup(path);
	error_free(error);
}

/* Keeps what the file has that is still missing. `is_meant` if it was expected to be of this build. */
static void try_file(struct perf_files *files, const char *path, bool is_meant)
{
	cleanup(elf_image_close) struct elf_image image = { .fd = -1 };
	struct stat status;
	struct error *error;

	/* The path may come from the perf.data, and opening a FIFO or a device could block. */
	if ((files->code.path && files->dwarf.path) || stat(path, &status) || !S_ISREG(status.st_mode))
		return;
	error = elf_image_open(path, &image);
	if (!error && *files->build_id && !is_same_build(files->build_id, &image.build_id))
		error = error_new("%s is from another build", path);
	if (!error && elf_image_section(&image, ".text"))
		keep(&files->code, path);
	if (!error && elf_image_section(&image, ".debug_info"))
		keep(&files->dwarf, path);
	if (is_meant)
		files->refusal = error_first(files->refusal, error);
	else
		error_free(error);
}

static void try_given(struct perf_files *files, const char *path, bool is_meant)
{
	if (!*files->build_id && !is_meant)
		return;
	if (!*files->build_id)
		log_notice(files->host->log,
			   "no build ID was recorded for %s: its symbols are wrong if %s is another build",
			   basename(files->object->path), path);
	try_file(files, path, is_meant);
}

/* `name` is in the folder that perf has for each build, or is "" for the file that old versions have there. */
static char *cache_path(const struct perf_files *files, const char *name)
{
	return xasprintf("%s/.debug/.build-id/%.2s/%s%s", getenv("HOME") ?: "", files->build_id, files->build_id + 2,
			 name);
}

static void try_by_build_id(struct perf_files *files)
{
	static const char *const cached[] = { "/elf", "/debug", "/vdso", "" };
	cleanup_free char *installed =
		host_path(files->host, "/usr/lib/debug/.build-id/%.2s/%s.debug", files->build_id, files->build_id + 2);

	for (size_t i = 0; i < COUNT_OF(cached); i++) {
		cleanup_free char *path = cache_path(files, cached[i]);

		try_file(files, path, true);
	}
	if (*files->object->path == '/')
		try_file(files, files->object->path, true);
	try_file(files, installed, true);
}

static void try_installed_kernels(struct perf_files *files)
{
	cleanup_free char *pattern = host_path(
		files->host,
		"/{usr/lib/debug/boot/vmlinux-*,usr/lib/debug/lib/modules/*/vmlinux,lib/modules/*/build/vmlinux}");
	glob_t found = { 0 };

	if (!glob(pattern, GLOB_BRACE, NULL, &found))
		for (size_t i = 0; i < found.gl_pathc; i++)
			try_file(files, found.gl_pathv[i], false);
	globfree(&found);
}

/* Without a recorded build ID, it takes only a file that the user gave, and says that it cannot check it. */
static void perf_files_search(struct perf_files *files)
{
	if (files->object->anchor && files->host->vmlinux)
		try_given(files, files->host->vmlinux, true);
	vec_each (binary, files->binaries)
		try_given(files, *binary, text_equal(basename(*binary), basename(files->object->path)));
	if (*files->build_id)
		try_by_build_id(files);
	if (*files->build_id && files->object->anchor)
		try_installed_kernels(files);
}

/* Asks the debuginfod servers, if there are any and DWARF is still missing. */
static void perf_files_download(struct perf_files *files)
{
	cleanup_free char *linked = NULL;
	const char *path = NULL;
	struct build_id id;
	struct error *error = NULL;

	if (files->dwarf.path)
		return;
	snprintf(id.hex, sizeof(id.hex), "%s", files->build_id);
	/* With the program at hand, its .gnu_debuglink is followed first. */
	if (files->code.path)
		error = object_debug_search(files->host, files->code.path, &files->code.image, &linked);
	else if (*id.hex && debuginfod_enabled())
		error = download_debug_file(files->host, &id, basename(files->object->path), &path);
	files->refusal = error_first(files->refusal, error);
	if (linked || path)
		try_file(files, linked ?: path, true);
}

static bool read_kallsyms(const char *path, struct kallsyms *table)
{
	cleanup_buffer struct buffer text = { 0 };
	struct error *error = file_read(path, &text);

	if (error) {
		error_free(error);
		return false;
	}
	kallsyms_parse(&text, true, table);
	if (table->functions.count)
		return true;
	kallsyms_free(table);
	*table = (struct kallsyms){ 0 };
	return false;
}

static bool is_running(const struct perf_files *files)
{
	cleanup_free char *path = host_path(files->host, "/sys/kernel/notes");
	cleanup_buffer struct buffer notes = { 0 };
	struct build_id id = { 0 };

	error_free(file_read(path, &notes));
	return build_id_from_notes(notes.bytes, notes.size, &id) && is_same_build(files->build_id, &id);
}

/* The kernel's table as perf saved it, or that of the running kernel if it is the same build. */
static bool perf_files_kallsyms(const struct perf_files *files, struct kallsyms *table)
{
	cleanup_free char *saved = *files->build_id ? cache_path(files, "/kallsyms") : NULL;
	cleanup_free char *running = host_path(files->host, "/proc/kallsyms");

	return saved && (read_kallsyms(saved, table) || (is_running(files) && read_kallsyms(running, table)));
}

static void close_file(struct perf_file *file)
{
	if (file->path)
		elf_image_close(&file->image);
	free(file->path);
}

static void perf_files_close(struct perf_files *files)
{
	close_file(&files->code);
	close_file(&files->dwarf);
	error_free(files->refusal);
}

/* What this machine has of one recorded object. */
struct perf_build {
	struct perf_files files;
	vec(GElf_Phdr) segments; /* of code */
	bool symbols_read, lines_opened;
	struct elf_symbols symbols;
	struct kallsyms kallsyms;
	const symbol_vec *functions; /* NULL if there are none */
	uint64_t shift;		     /* from the addresses of those to locations */
	uint64_t file_shift;	     /* from the addresses in the files to locations */
	struct debug_file *lines;
};

static const struct elf_image *main_image(const struct perf_build *build)
{
	if (build->files.code.path)
		return &build->files.code.image;
	return build->files.dwarf.path ? &build->files.dwarf.image : NULL;
}

static struct perf_build *build_of(struct perf_symbols *symbols, const struct perf_object *object)
{
	struct perf_build *build = table_get(&symbols->builds, object->number);
	GElf_Phdr header;

	if (build)
		return build;
	build = xcalloc(1, sizeof(*build));
	table_put(&symbols->builds, object->number, build);
	build->files = (struct perf_files){ .host = &symbols->host,
					    .binaries = symbols->binaries,
					    .object = object,
					    .build_id = perf_object_build_id(&symbols->objects, object) };
	/* A perf.data does not say where the sections of a module were. */
	if (object->in_kernel && !object->anchor)
		return build;
	perf_files_search(&build->files);
	if (!main_image(build))
		perf_files_download(&build->files);
	for (int i = 0; main_image(build) && gelf_getphdr(main_image(build)->elf, i, &header); i++)
		if (header.p_type == PT_LOAD && header.p_flags & PF_X)
			vec_push(&build->segments, header);
	return build;
}

/* Where the file has the start of a mapping. A debug file has lost its offsets, so there only the size can tell. */
static bool find_mapped(const struct perf_build *build, uint64_t offset, uint64_t size, uint64_t *address)
{
	vec_each (segment, &build->segments) {
		uint64_t lead = segment->p_vaddr % PAGE_BYTES;

		*address = build->files.code.path ? segment->p_vaddr - segment->p_offset + offset
						  : segment->p_vaddr - lead;
		if (build->files.code.path
			    ? offset < segment->p_offset + segment->p_filesz && segment->p_offset < offset + size
			    : build->segments.count == 1 && size == ROUND_UP(lead + segment->p_memsz, PAGE_BYTES))
			return *address <= ADDRESS_END - size;
	}
	return false;
}

static uint64_t place_range(void *context, const struct sample_range *range)
{
	struct perf_symbols *symbols = context;
	const struct perf_object *object = perf_object_at(&symbols->objects, range->location);
	const struct perf_build *build = build_of(symbols, object);
	uint64_t address;

	if (!main_image(build))
		return range->location;
	return find_mapped(build, location_address(range->location), range->size, &address)
		       ? user_location(object->number, address)
		       : 0;
}

/* 0 if there is none. */
static uint64_t symbol_address(const struct perf_file *file, const char *name)
{
	Elf_Scn *section = file->path ? elf_image_section(&file->image, ".symtab") : NULL;
	Elf_Data *table = elf_getdata(section, NULL);
	GElf_Shdr header;
	GElf_Sym symbol;

	for (int i = 0; table && gelf_getshdr(section, &header) && gelf_getsym(table, i, &symbol); i++)
		if (text_equal(elf_strptr(file->image.elf, header.sh_link, symbol.st_name), name))
			return symbol.st_value;
	return 0;
}

static void read_elf_symbols(struct perf_build *build, uint64_t base)
{
	const struct perf_files *files = &build->files;
	bool is_split = files->code.path && files->dwarf.path && !text_equal(files->code.path, files->dwarf.path);

	elf_symbols_read(main_image(build), is_split ? &files->dwarf.image : NULL, base, NULL, &build->symbols);
	build->functions = &build->symbols.functions;
	if (build->symbols.is_partial)
		log_notice(files->host->log, "some symbols are missing: the symbol table of %s is corrupt",
			   files->object->path);
}

/* The kernel moves at each boot. perf has noted where one symbol was. */
static void read_kernel_symbols(struct perf_build *build)
{
	const struct perf_object *object = build->files.object;
	uint64_t anchor = symbol_address(&build->files.code, object->anchor)
				  ?: symbol_address(&build->files.dwarf, object->anchor);

	if (anchor) {
		read_elf_symbols(build, 0);
		build->shift = build->file_shift = object->start - anchor;
	} else if (perf_files_kallsyms(&build->files, &build->kallsyms)) {
		anchor = kallsyms_address(&build->kallsyms, NULL, object->anchor);
		build->functions = anchor ? &build->kallsyms.functions : NULL;
		build->shift = object->start - anchor;
	}
}

static void tell_of_lack(struct perf_build *build, const char *what)
{
	struct perf_files *files = &build->files;
	const struct perf_object *object = files->object;
	cleanup_free char *consequence =
		xasprintf("no %s for %s", what, object->anchor ? "the kernel" : basename(object->path));
	struct error *error = take(files->refusal);

	if (object->in_kernel && !object->anchor) {
		log_notice(files->host->log, "%s: the symbols of modules are not read from a perf.data", consequence);
		return;
	}
	if (!error)
		error = *files->build_id ? error_new("found no %sfile with build ID %s",
						     build->functions ? "debug " : "", files->build_id)
					 : error_new("no build ID was recorded");
	log_error(files->host->log,
		  error->fix ? error : error_fix(error, "give %s FILE", object->anchor ? "--vmlinux" : "--binary"),
		  consequence);
}

static void read_symbols(struct perf_build *build)
{
	const struct perf_object *object = build->files.object;

	build->symbols_read = true;
	if (build->files.code.path)
		perf_files_download(&build->files);
	if (object->anchor && object->start) {
		read_kernel_symbols(build);
	} else if (!object->in_kernel && main_image(build)) {
		build->file_shift = user_location(object->number, 0);
		read_elf_symbols(build, build->file_shift);
	}
	if (!build->functions)
		tell_of_lack(build, "symbols");
}

static const struct symbol *function_at(const struct perf_build *build, uint64_t location)
{
	const struct symbol *function =
		build->functions ? symbol_holding(build->functions, location - build->shift) : NULL;

	/* The modules in a kallsyms may be those of another boot. */
	return function && !function->module ? function : NULL;
}

/* Shrinks a stretch of code to the part around `location` that no function holds. */
static void narrow_to_gap(const struct perf_build *build, uint64_t location, struct symbol *gap)
{
	uint64_t end = gap->start + gap->size;

	vec_each (function, build->functions) {
		uint64_t start = function->start + build->shift;

		if (start > location) {
			end = MIN(end, start);
			break;
		}
		gap->start = MAX(gap->start, MIN(start + function->size, location));
	}
	gap->size = end - gap->start;
}

/* Code without a symbol is named after its file and offset. */
static void add_gap(struct perf_symbols *symbols, const struct perf_build *build, uint64_t location, struct symbol gap)
{
	const struct perf_object *object = build->files.object;
	uint64_t base = object->in_kernel ? object->start : user_location(object->number, 0);
	const char *file = object->anchor ? "[kernel]" : basename(object->path);
	cleanup_free char *name = NULL;

	gap.start = base;
	gap.size = object->in_kernel ? object->size : ADDRESS_END;
	/* Old versions of perf let the kernel reach over its modules. */
	vec_each (other, &symbols->objects.all)
		if (object->in_kernel && (*other)->in_kernel && (*other)->start > location)
			gap.size = MIN(gap.size, (*other)->start - base);
	if (build->functions)
		narrow_to_gap(build, location, &gap);
	gap.name = name = gap.start == base ? xstrdup(file) : xasprintf("%s+%#" PRIx64, file, gap.start - base);
	catalog_add_symbol(symbols->catalog, &gap);
}

static void add_symbol(struct perf_symbols *symbols, const struct perf_build *build, uint64_t location)
{
	const struct perf_object *object = build->files.object;
	const struct symbol *function = function_at(build, location);
	struct symbol symbol = { .module = object->in_kernel ? NULL : object->path,
				 .kind = object->in_kernel ? SYMBOL_KERNEL : SYMBOL_USER };

	if (!function) {
		add_gap(symbols, build, location, symbol);
		return;
	}
	symbol.name = function->name;
	symbol.start = function->start + build->shift;
	symbol.size = function->size;
	catalog_add_symbol(symbols->catalog, &symbol);
}

static void open_lines(struct perf_build *build)
{
	struct perf_files *files = &build->files;

	build->lines_opened = true;
	if (files->dwarf.path && build->functions == &build->symbols.functions)
		files->refusal = error_first(debug_file_open(files->dwarf.path, NULL, &build->lines), files->refusal);
	if (!build->lines)
		tell_of_lack(build, "source lines");
}

static void add_line(struct perf_symbols *symbols, struct perf_build *build, const struct symbol *function,
		     uint64_t location)
{
	struct source_line line = { 0 };

	if (!build->lines_opened)
		open_lines(build);
	if (!build->lines || !debug_file_line_at(build->lines, location - build->file_shift, &line))
		return;
	line.function = line.function ?: function->name;
	/* Also for the kernel, whose text must not come from the source tree of the running one. */
	source_text_fill(&symbols->host, build->lines, NULL, &line);
	catalog_add_line(symbols->catalog, location, &line);
}

static void add_code(struct perf_symbols *symbols, const struct perf_build *build, const struct symbol *function)
{
	const struct elf_image *image = &build->files.code.image;
	uint64_t start = function->start + build->shift;
	GElf_Ehdr header;

	if (!build->files.code.path || build->functions != &build->symbols.functions ||
	    !gelf_getehdr(image->elf, &header) || header.e_machine != arch.elf.machine)
		return;
	vec_each (section, &image->code) {
		struct cursor code = section_contents(section->section);
		const void *bytes;

		cursor_bytes(&code, start - build->file_shift - section->address);
		bytes = cursor_bytes(&code, function->size);
		if (bytes)
			catalog_add_code(symbols->catalog, start, bytes, function->size);
	}
}

static void provide(void *context, enum catalog_need need, uint64_t location)
{
	struct perf_symbols *symbols = context;
	const struct perf_object *object = perf_object_at(&symbols->objects, location);
	struct perf_build *build = object ? build_of(symbols, object) : NULL;
	const struct symbol *function;

	if (!build)
		return;
	if (!build->symbols_read)
		read_symbols(build);
	function = function_at(build, location);
	if (need == NEED_SYMBOL)
		add_symbol(symbols, build, location);
	else if (function && need == NEED_LINE)
		add_line(symbols, build, function, location);
	else if (function)
		add_code(symbols, build, function);
}

static struct error *check_given(const char *path)
{
	cleanup(elf_image_close) struct elf_image image = { .fd = -1 };
	struct build_id id;
	struct error *error = path ? elf_image_open(path, &image) : NULL;
	struct error *as_any = error ? file_build_id(path, &id) : NULL;

	if (!error || as_any)
		return error_first(as_any, error);
	error_free(error);
	return error_fix(error_new("%s is GSYM, which is not read for a perf.data", path),
			 "give the file that it was made from");
}

struct error *perf_symbols_serve(struct perf_symbols *symbols, struct catalog *catalog)
{
	struct error *error = check_given(symbols->host.vmlinux);

	vec_each (binary, symbols->binaries)
		error = error ?: check_given(*binary);
	symbols->catalog = catalog;
	symbols->objects.place = place_range;
	symbols->objects.context = symbols;
	catalog_set_provider(catalog, (struct catalog_provider){ provide, symbols });
	return error;
}

void perf_symbols_close(struct perf_symbols *symbols)
{
	host_close(&symbols->host);
	table_each (slot, &symbols->builds) {
		struct perf_build *build = slot->value;

		debug_file_close(build->lines);
		kallsyms_free(&build->kallsyms);
		elf_symbols_free(&build->symbols);
		vec_free(&build->segments);
		perf_files_close(&build->files);
		free(build);
	}
	table_free(&symbols->builds);
	perf_objects_free(&symbols->objects);
}
