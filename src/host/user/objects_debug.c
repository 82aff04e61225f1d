#include "host/user/objects_debug.h"

#include <unistd.h>
#include <zlib.h>

#include "base/text.h"
#include "sym/debuginfod.h"

struct search {
	const struct elf_image *image;
	uint32_t checksum; /* from .gnu_debuglink; it tells builds apart that have no ID */
	char *found;
	struct error *refusal; /* of the first file that exists but will not do */
};

static bool is_same_build(const struct search *search, const struct elf_image *debug)
{
	const char *contents;
	size_t size = 0;

	if (*search->image->build_id.hex)
		return text_equal(search->image->build_id.hex, debug->build_id.hex);
	contents = elf_rawfile(debug->elf, &size);
	return contents && crc32_z(0, (const Bytef *)contents, size) == search->checksum;
}

/* Takes over `path`. */
static void try_file(struct search *search, char *path)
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

static void follow_link(struct search *search, const struct host *host, const char *path)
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

struct error *object_debug_search(const struct host *host, const char *path, const struct elf_image *image,
				  char **found)
{
	struct search search = { .image = image };
	const char *id = image->build_id.hex;

	if (*id)
		try_file(&search, host_path(host, "/usr/lib/debug/.build-id/%.2s/%s.debug", id, id + 2));
	follow_link(&search, host, path);
	if (!search.found && *id && debuginfod_enabled()) {
		char *cached = NULL;

		search.refusal =
			error_first(search.refusal, debuginfod_fetch(&image->build_id, path, host->log, &cached));
		try_file(&search, cached);
	}
	*found = search.found;
	if (search.found) {
		error_free(search.refusal);
		return NULL;
	}
	return error_fix(search.refusal ?: error_new("found no debug symbols"),
			 "compile it with -g, or install its -dbgsym or -debuginfo package");
}
