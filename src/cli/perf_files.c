#include "cli/perf_files.h"

#include <glob.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "host/user/objects_debug.h"
#include "sym/debuginfod.h"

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

void perf_files_search(struct perf_files *files)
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

void perf_files_download(struct perf_files *files)
{
	cleanup_free char *path = NULL;
	struct build_id id;
	struct error *error = NULL;

	if (files->dwarf.path)
		return;
	snprintf(id.hex, sizeof(id.hex), "%s", files->build_id);
	/* With the program at hand, its .gnu_debuglink is followed first. */
	if (files->code.path)
		error = object_debug_search(files->host, files->code.path, &files->code.image, &path);
	else if (*id.hex && debuginfod_enabled())
		error = debuginfod_fetch(&id, files->object->path, files->host->log, &path);
	files->refusal = error_first(files->refusal, error);
	if (path)
		try_file(files, path, true);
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

bool perf_files_kallsyms(const struct perf_files *files, struct kallsyms *table)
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

void perf_files_close(struct perf_files *files)
{
	close_file(&files->code);
	close_file(&files->dwarf);
	error_free(files->refusal);
}
