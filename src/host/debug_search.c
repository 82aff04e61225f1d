#include "host/debug_search.h"

#include <fts.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "host/downloads.h"
#include "host/user/objects_search.h"
#include "sym/debuginfod.h"
#include "sym/kallsyms.h"

struct search {
	struct host *host;
	const struct build *build;
	const char *release;
	struct build_lines *lines;
	struct error *refusal; /* of the first file that exists but will not do */
	struct arena arena;
};

static bool is_found(const struct search *search)
{
	return search->lines->file;
}

static void try_file(struct search *search, const char *path)
{
	if (!is_found(search) && !access(path, F_OK))
		search->refusal = error_first(search->refusal, build_lines_open(path, search->build, search->lines));
}

static void try_variants(struct search *search, const char *stem)
{
	static const char *const suffixes[] = { "", ".debug", ".xz", ".zst", ".gz" };

	for (size_t i = 0; i < COUNT_OF(suffixes); i++)
		try_file(search, arena_printf(&search->arena, "%s%s", stem, suffixes[i]));
}

static void search_gsym(struct search *search)
{
	try_variants(search, arena_printf(&search->arena, "%s" GSYM_FOLDER "/%s.gsym", search->host->root,
					  search->build->id.hex));
}

static void search_vmlinux(struct search *search)
{
	static const char *const places[][2] = {
		{ "/usr/lib/debug/boot/vmlinux-", "" },
		{ "/usr/lib/debug/lib/modules/", "/vmlinux" },
		{ "/usr/lib/debug/usr/lib/modules/", "/vmlinux" },
		{ "/boot/vmlinux-", "" },
		{ "/lib/modules/", "/build/vmlinux" },
		{ "/lib/modules/", "/vmlinux" },
		{ "/usr/src/linux-", "/vmlinux" },
	};

	for (size_t i = 0; i < COUNT_OF(places); i++)
		try_variants(search, arena_printf(&search->arena, "%s%s%s%s", search->host->root, places[i][0],
						  search->release, places[i][1]));
}

bool file_is_named_after(const char *path, const struct build *build)
{
	const char *name = basename(path), *own = basename(build->name);
	size_t length = strlen(own);

	if (build->object)
		return starts_with(name, own) && (!name[length] || name[length] == '.');
	return module_names_equal(name, own, length) && starts_with(name + length, ".ko");
}

static void search_tree(struct search *search, const char *top, const char *parent)
{
	char *roots[] = { arena_printf(&search->arena, "%s%s/%s", top, parent, search->release), NULL };
	FTS *tree;

	if (is_found(search) || !*search->release)
		return;
	tree = fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT, NULL);
	if (!tree)
		return;
	for (const FTSENT *entry; !is_found(search) && (entry = fts_read(tree));)
		if (file_is_named_after(entry->fts_name, search->build))
			try_file(search, entry->fts_path);
	fts_close(tree);
}

/* From a modules.dep or modules.order: such as "kernel/drivers/block/loop.ko", without a compressor's suffix; or NULL.
 */
static const char *listed_path(struct search *search, const char *folder, const char *list)
{
	cleanup_buffer struct buffer text = { 0 };
	char *rest;

	if (!is_found(search))
		error_free(file_read(arena_printf(&search->arena, "%s/%s", folder, list), &text));
	buffer_text(&text);
	rest = text.bytes;
	for (char *line; (line = strsep(&rest, "\n"));) {
		const char *name;

		line[strcspn(line, ":")] = '\0';
		name = basename(line);
		line[name - line + strcspn(name, ".")] = '\0';
		if (module_names_equal(name, search->build->name, SIZE_MAX))
			return arena_printf(&search->arena, "%s.ko", line);
	}
	return NULL;
}

static void try_in(struct search *search, const char *folder, const char *name)
{
	if (name)
		try_variants(search, arena_printf(&search->arena, "%s/%s", folder, name));
}

/* --vmlinux may be in a folder with the modules, in a build tree, or in a debug package that was unpacked. */
static void search_beside_vmlinux(struct search *search, const char *built)
{
	const char *vmlinux = search->host->vmlinux;
	const char *folder = arena_printf(&search->arena, "%.*s.", (int)(basename(vmlinux) - vmlinux), vmlinux);

	try_in(search, folder, arena_printf(&search->arena, "%s.ko", search->build->name));
	try_in(search, folder, built);
	try_in(search, folder, listed_path(search, folder, "modules.order"));
	search_tree(search, folder, "/../lib/modules");
	search_tree(search, folder, "/..");
}

static void search_module(struct search *search)
{
	const char *root = search->host->root, *installed, *built;
	const char *modules = arena_printf(&search->arena, "%s/lib/modules/%s", root, search->release);

	search_tree(search, root, "/usr/lib/debug/lib/modules");
	search_tree(search, root, "/usr/lib/debug/usr/lib/modules");
	installed = listed_path(search, modules, "modules.dep");
	built = installed && starts_with(installed, "kernel/") ? installed + strlen("kernel/") : installed;
	if (search->host->vmlinux)
		search_beside_vmlinux(search, built);
	try_in(search, arena_printf(&search->arena, "%s/build", modules), built);
	try_in(search, modules, installed);
}

/* A program of the right build has its lines, or may link to the file that has. */
static void try_program(struct search *search, const char *path)
{
	cleanup(elf_image_close) struct elf_image image = { .fd = -1 };
	cleanup_free char *linked = NULL;
	struct stat status;

	/* The path may come from a recording, and even opening a device can have effects. */
	if (is_found(search) || stat(path, &status) || !S_ISREG(status.st_mode))
		return;
	error_free(elf_image_open(path, &image));
	if (!text_equal(image.build_id.hex, search->build->id.hex) || elf_image_section(&image, ".debug_info"))
		try_file(search, path);
	else if ((linked = object_linked_debug_file(search->host, path, &image)))
		try_file(search, linked);
}

static void search_given(struct search *search, const string_vec *given)
{
	vec_each (path, given) {
		struct error *earlier = take(search->refusal);

		(search->build->object ? try_program : try_file)(search, *path);
		if (!file_is_named_after(*path, search->build))
			error_free(take(search->refusal));
		search->refusal = error_first(earlier, search->refusal);
	}
}

static void search_machine(struct search *search)
{
	const struct build *build = search->build;

	try_file(search, arena_printf(&search->arena, "%s/usr/lib/debug/.build-id/%.2s/%s.debug", search->host->root,
				      build->id.hex, build->id.hex + 2));
	if (build_is_vmlinux(build))
		search_vmlinux(search);
	else if (build->object && *build->name == '/')
		try_program(search, build->name);
	else if (!build->object && is_plain_word(build->name))
		search_module(search);
	search_gsym(search);
}

static const char *install_advice(struct search *search, const struct build *kernel)
{
	if (!kernel)
		return "install its -dbgsym or -debuginfo package";
	if (text_equal(kernel->distribution, "ubuntu"))
		return arena_printf(&search->arena, "install linux-image-%s-dbgsym", search->release);
	if (text_equal(kernel->distribution, "debian"))
		return arena_printf(&search->arena, "install linux-image-%s-dbg", search->release);
	if (text_equal(kernel->distribution, "fedora"))
		return arena_printf(&search->arena, "install kernel-debuginfo-%s", search->release);
	if (text_equal(kernel->distribution, "suse"))
		return "install kernel-default-debuginfo";
	return "install the kernel's debug symbols";
}

static struct error *search_everywhere(struct search *search, const struct debug_query *query)
{
	const struct build *build = search->build;
	cleanup_free char *title = build_title(build);
	const char *path = NULL, *flag = query->given ? ", or give --binary FILE" : "";
	struct error *error;

	if (build_is_vmlinux(build))
		flag = ", or give --vmlinux FILE";
	if (!*build->id.hex) {
		error = error_new("cannot tell which debug symbols belong to %s: its build ID is unknown", title);
		return build_is_vmlinux(build) ? error_fix(error, "give --vmlinux FILE") : error;
	}
	if (query->given && !build_is_vmlinux(build))
		search_given(search, query->given);
	search_machine(search);
	if (!is_found(search) && !query->stays_local && debuginfod_enabled()) {
		error = download_debug_file(search->host, &build->id, title, &path);
		if (is_awaited(error))
			return error;
		search->refusal = error_first(search->refusal, error);
	}
	if (path)
		try_file(search, path);
	if (is_found(search))
		return NULL;
	error = take(search->refusal) ?: error_new("found no debug symbols for %s", title);
	return error->fix ? error : error_fix(error, "%s%s", install_advice(search, query->kernel), flag);
}

static struct error *open_given_vmlinux(struct search *search)
{
	const struct build_lines *lines = search->lines;
	const char *path = search->host->vmlinux;
	struct error *error = build_lines_open(path, search->build, search->lines);

	if (error && !error->fix)
		return error_fix(error,
				 "--vmlinux needs the vmlinux of the traced kernel%s%s, with debug symbols, or GSYM "
				 "made from it",
				 *search->release ? ", " : "", search->release);
	/* The name of such a file vouches for it, as it does in the folder. */
	if (lines->agreeing_functions &&
	    (!*search->build->id.hex || !starts_with(basename(path), search->build->id.hex)))
		log_notice(search->host->log,
			   "%s cannot be checked by build ID; it is used because %zu functions are at their addresses",
			   path, lines->agreeing_functions);
	return error;
}

static void search_free(struct search *search)
{
	error_free(search->refusal);
	arena_free(&search->arena);
}

struct error *debug_search(struct host *host, const struct debug_query *query, struct build_lines *lines)
{
	cleanup(search_free) struct search search = { .host = host,
						      .build = query->build,
						      .release = query->kernel ? query->kernel->release : "",
						      .lines = lines };
	struct error *error = build_is_vmlinux(query->build) && host->vmlinux ? open_given_vmlinux(&search)
									      : search_everywhere(&search, query);
	cleanup_free char *title = build_title(query->build);

	if (!error)
		log_debug(host->log, "lines of %s come from %s", title, debug_file_path(lines->file));
	return error;
}

struct error *debug_search_gsym(struct host *host, const struct build *build, struct build_lines *lines)
{
	cleanup(search_free) struct search search = { .host = host, .build = build, .lines = lines };

	if (*build->id.hex)
		search_gsym(&search);
	return is_found(&search) ? NULL : take(search.refusal);
}

char *build_title(const struct build *build)
{
	if (build_is_vmlinux(build))
		return xstrdup("the kernel");
	return build->object ? xstrdup(basename(build->name)) : xasprintf("module %s", build->name);
}
