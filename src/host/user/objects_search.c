#include "host/user/objects_search.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <zlib.h>

#include "arch/arch.h"
#include "base/cursor.h"
#include "base/file.h"
#include "base/text.h"
#include "host/downloads.h"
#include "host/user/processes.h"
#include "sym/debuginfod.h"

/* Opening a FIFO must not hang. */
#define OPEN_FLAGS (O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)
#define CACHE_MAGIC "glibc-ld.so.cache1.1"
#define CACHE_HEADER_REST 24

struct search {
	const char *name;
	const char *root; /* "" for our own */
	int fd;
	int failure; /* the errno value that says most */
};

static bool found(const struct search *search)
{
	return search->fd >= 0;
}

/* An absolute symbolic link under another root must stay under it. */
static int open_under(const char *root, const char *path)
{
	struct open_how how = { .flags = OPEN_FLAGS, .resolve = RESOLVE_IN_ROOT };
	cleanup_close int folder = *root ? open(root, O_PATH | O_CLOEXEC) : -1;

	if (!*root)
		return open(path, OPEN_FLAGS);
	return folder < 0 ? -1 : (int)syscall(SYS_openat2, folder, path, &how, sizeof(how));
}

static void try_path(struct search *search, const char *root, const char *path)
{
	if (found(search))
		return;
	search->fd = open_under(root, path);
	if (!found(search) && search->failure == ENOENT)
		search->failure = errno;
}

static void try_in_folder(struct search *search, const char *folder, const char *name)
{
	cleanup_free char *path = xasprintf("%s/%s", folder, name);
	struct stat status;

	try_path(search, search->root, path);
	if (found(search) && (fstat(search->fd, &status) || !S_ISREG(status.st_mode)))
		close(take_fd(&search->fd));
}

/* libc and c both name libc.so.6 and libc-2.31.so. */
static bool names_library(const char *name, const char *file)
{
	const char *rest;

	if (starts_with(file, "lib") && !starts_with(name, "lib"))
		file += strlen("lib");
	if (!starts_with(file, name))
		return false;
	rest = file + strlen(name);
	if (strstr(name, ".so"))
		return !*rest || *rest == '.';
	return starts_with(rest, ".so") || (*rest == '-' && isdigit((unsigned char)rest[1]) && strstr(rest, ".so"));
}

static void search_maps(struct search *search, const char *process)
{
	cleanup_free char *maps = xasprintf("%s/maps", process);
	cleanup_buffer struct buffer text = { 0 };
	char *rest;

	error_free(file_read(maps, &text));
	buffer_text(&text);
	rest = text.bytes;
	for (char *line; !found(search) && (line = strsep(&rest, "\n"));) {
		char *path = strchr(line, '/'), *deleted = path ? strstr(path, " (deleted)") : NULL, *end;
		cleanup_free char *mapping = NULL;
		unsigned long start = strtoul(line, &end, 16);

		if (deleted)
			*deleted = '\0';
		if (!path || !(text_equal(search->name, path) || text_equal(search->name, basename(path)) ||
			       names_library(search->name, basename(path))))
			continue;
		/* This is the very file, even if it has been replaced since, but only root may open it. */
		mapping = xasprintf("%s/map_files/%lx-%lx", process, start, strtoul(end + 1, NULL, 16));
		search->fd = open(mapping, OPEN_FLAGS);
		if (!deleted)
			try_path(search, search->root, path);
	}
}

static void search_commands(struct search *search)
{
	cleanup_free char *folders = xstrdup(getenv("PATH") ?: "/usr/local/bin:/usr/bin:/bin");
	char *rest = folders;

	for (const char *folder; !found(search) && (folder = strsep(&rest, ":"));)
		try_in_folder(search, *folder ? folder : ".", search->name);
}

/* Newer versions of a library come first in it. */
static void search_cache(struct search *search)
{
	cleanup_free char *path = xasprintf("%s/etc/ld.so.cache", search->root);
	cleanup_buffer struct buffer file = { 0 };
	struct cursor cursor;
	const char *cache;
	size_t size, count;

	error_free(file_read(path, &file));
	cache = memmem(buffer_text(&file), file.size, CACHE_MAGIC, strlen(CACHE_MAGIC));
	size = cache ? file.size - (size_t)(cache - file.bytes) : 0;
	cursor = cursor_over(cache, size);
	cursor_bytes(&cursor, strlen(CACHE_MAGIC));
	count = cursor_integer(&cursor, 4);
	cursor_bytes(&cursor, CACHE_HEADER_REST);
	while (cache && count-- && !cursor.failed && !found(search)) {
		uint64_t kind = cursor_integer(&cursor, 4), key = cursor_integer(&cursor, 4);
		uint64_t value = cursor_integer(&cursor, 4);

		cursor_bytes(&cursor, 4);
		/* Variants for particular processors have a set of capabilities. */
		if (!cursor_integer(&cursor, 8) && kind == arch.elf.cache_kind && key < size && value < size &&
		    names_library(search->name, cache + key))
			try_path(search, search->root, cache + value);
	}
}

static void search_folder(struct search *search, const char *folder)
{
	cleanup_free char *path = xasprintf("%s%s", search->root, folder);
	DIR *listing = found(search) ? NULL : opendir(path);
	cleanup_free char *newest = NULL;

	if (!listing)
		return;
	for (const struct dirent *entry; (entry = readdir(listing));) {
		if (names_library(search->name, entry->d_name) && (!newest || strverscmp(entry->d_name, newest) > 0)) {
			free(newest);
			newest = xstrdup(entry->d_name);
		}
	}
	closedir(listing);
	if (newest)
		try_in_folder(search, folder, newest);
}

static void search_libraries(struct search *search)
{
	const char *const *own = arch.elf.library_folders;
	const char *const folders[] = { "/usr/local/lib", own[0], own[1], "/usr/lib64", "/lib64", "/usr/lib", "/lib" };

	search_cache(search);
	for (size_t i = 0; i < COUNT_OF(folders); i++)
		search_folder(search, folders[i]);
}

static void search_root(struct search *search, const char *root)
{
	search->root = root;
	if (strchr(search->name, '/')) {
		try_path(search, *search->name == '/' ? root : "", search->name);
		return;
	}
	search_commands(search);
	if (!found(search))
		search_libraries(search);
}

struct error *object_search(const struct host *host, const char *name, pid_t pid, int *fd)
{
	struct search search = { .name = name, .fd = -1, .failure = ENOENT };
	cleanup_free char *folder = pid ? process_file(host, pid, ".") : NULL;

	if (folder) {
		cleanup_free char *process = host_path(host, "%s", folder), *root = xasprintf("%s/root", process);

		search.root = root;
		search_maps(&search, process);
		search_root(&search, root);
	}
	search_root(&search, host->root);
	if (!strchr(name, '/'))
		try_path(&search, "", name);
	*fd = search.fd;
	if (found(&search))
		return NULL;
	if (strchr(name, '/'))
		return error_os(search.failure, "cannot open %s", name);
	return error_fix(error_new("found no program or library named '%s'", name),
			 "give its path; the search covers PATH, /etc/ld.so.cache and the usual library folders");
}

struct debug_lookup {
	const struct elf_image *image;
	uint32_t checksum; /* from .gnu_debuglink; it tells builds apart that have no ID */
	char *found;
	struct error *refusal; /* of the first file that exists but will not do */
};

static bool is_same_build(const struct debug_lookup *search, const struct elf_image *debug)
{
	const char *contents;
	size_t size = 0;

	if (*search->image->build_id.hex)
		return text_equal(search->image->build_id.hex, debug->build_id.hex);
	contents = elf_rawfile(debug->elf, &size);
	return contents && crc32_z(0, (const Bytef *)contents, size) == search->checksum;
}

/* Takes over `path`. */
static void try_file(struct debug_lookup *search, char *path)
{
	cleanup(elf_image_close) struct elf_image debug = { .fd = -1 };
	cleanup_free char *candidate = path;
	struct error *error;

	if (search->found || !candidate || access(candidate, F_OK))
		return;
	error = elf_image_open(candidate, &debug);
	if (!error && !is_same_build(search, &debug))
		error = error_new("%s is from another build", candidate);
	/* The link may hold the program's own name, and so lead back to it. */
	if (!error && (elf_image_section(&debug, ".debug_info") || !elf_image_section(&debug, ".gnu_debuglink")))
		search->found = take(candidate);
	search->refusal = error_first(search->refusal, error);
}

static void follow_link(struct debug_lookup *search, const struct host *host, const char *path)
{
	struct cursor link = section_contents(elf_image_section(search->image, ".gnu_debuglink"));
	const char *name = (const char *)link.next;
	int folder = (int)(basename(path) - path);

	if (!name)
		return;
	cursor_bytes(&link, ROUND_UP(strnlen(name, link.left) + 1, 4));
	search->checksum = (uint32_t)cursor_integer(&link, 4);
	if (link.failed)
		return;
	try_file(search, xasprintf("%.*s%s", folder, path, name));
	try_file(search, xasprintf("%.*s.debug/%s", folder, path, name));
	try_file(search, host_path(host, "/usr/lib/debug%.*s%s", folder, path, name));
}

char *object_linked_debug_file(const struct host *host, const char *path, const struct elf_image *image)
{
	struct debug_lookup search = { .image = image };

	follow_link(&search, host, path);
	error_free(search.refusal);
	return search.found;
}

struct error *object_debug_search(struct host *host, const char *path, const struct elf_image *image, char **found)
{
	struct debug_lookup search = { .image = image };
	const char *id = image->build_id.hex;

	if (*id)
		try_file(&search, host_path(host, "/usr/lib/debug/.build-id/%.2s/%s.debug", id, id + 2));
	follow_link(&search, host, path);
	if (!search.found && *id && debuginfod_enabled()) {
		const char *cached = NULL;
		struct error *error = download_debug_file(host, &image->build_id, basename(path), &cached);

		search.refusal =
			is_awaited(error) ? error_first(error, search.refusal) : error_first(search.refusal, error);
		try_file(&search, cached ? xstrdup(cached) : NULL);
	}
	*found = search.found;
	if (search.found) {
		error_free(search.refusal);
		return NULL;
	}
	return error_fix(search.refusal ?: error_new("found no debug symbols"),
			 "compile it with -g, or install its -dbgsym or -debuginfo package");
}
