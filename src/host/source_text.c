#include "host/source_text.h"

#include <ctype.h>
#include <errno.h>
#include <glob.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "host/downloads.h"
#include "sym/debuginfod.h"

/* Where the source files that debug symbols name are on this machine. */

/* Set `host` in a zeroed one. */
struct source_search {
	struct host *host;

	const struct build *kernel; /* NULL until its source is wanted */
	string_vec trees;	    /* of the kernel, in the usual places, but for those of another version */
	const char *mismatch;	    /* about the first that was left out */
	bool is_awaited;	    /* the last file that was looked for is being downloaded */
	bool told_of_kernel, told_of_user, told_of_change, servers_failed;
	struct arena arena;
};

#define SOURCE_SIZE_MAX (32 << 20)

/* Files of /proc claim to be empty, and some of them never end. */
static bool is_source_file(const char *path)
{
	struct stat status;

	return !stat(path, &status) && S_ISREG(status.st_mode) && status.st_size && status.st_size <= SOURCE_SIZE_MAX;
}

static const char *file_in(struct source_search *search, const char *folder, const char *name)
{
	cleanup_free char *path = xasprintf("%s/%s", folder, name);

	return is_source_file(path) ? arena_strdup(&search->arena, path) : NULL;
}

static bool makefile_number(const char *makefile, const char *assignment, unsigned long *number)
{
	const char *found = strstr(makefile, assignment);

	*number = found ? strtoul(found + strlen(assignment), NULL, 10) : 0;
	return found;
}

/* Says how a tree differs from the traced kernel. NULL if it does not, or if that cannot be told. */
static const char *version_mismatch(struct source_search *search, const char *tree)
{
	const char *path = file_in(search, tree, "Makefile"), *version;
	cleanup_buffer struct buffer text = { 0 };
	unsigned long major, minor, patch;

	if (!path || !*search->kernel->version)
		return NULL;
	put_char(&text, '\n');
	error_free(file_read(path, &text));
	if (!makefile_number(buffer_text(&text), "\nVERSION =", &major) ||
	    !makefile_number(text.bytes, "\nPATCHLEVEL =", &minor) ||
	    !makefile_number(text.bytes, "\nSUBLEVEL =", &patch))
		return NULL;
	version = arena_printf(&search->arena, "%lu.%lu.%lu", major, minor, patch);
	if (text_equal(version, search->kernel->version))
		return NULL;
	return arena_printf(&search->arena, "%s holds Linux %s, but the traced kernel is %s", tree, version,
			    search->kernel->version);
}

static bool accept_tree(struct source_search *search, const char *tree)
{
	const char *mismatch = version_mismatch(search, tree);

	search->mismatch = search->mismatch ? search->mismatch : mismatch;
	return !mismatch;
}

static void add_trees(struct source_search *search, const char *before, const char *name, const char *after)
{
	const char *pattern = arena_printf(&search->arena, "%s%s%s%s", search->host->root, before, name, after);
	glob_t found = { 0 };

	if (*name && !glob(pattern, GLOB_ONLYDIR, NULL, &found))
		for (size_t i = 0; i < found.gl_pathc; i++)
			if (accept_tree(search, found.gl_pathv[i]))
				vec_push(&search->trees, arena_strdup(&search->arena, found.gl_pathv[i]));
	globfree(&found);
}

static void find_trees(struct source_search *search, const struct build *kernel)
{
	const char *release = kernel->release;
	const char *series = arena_strndup(&search->arena, release, (size_t)series_length(release));

	search->kernel = kernel;
	add_trees(search, "/usr/src/linux-", release, "");
	add_trees(search, "/usr/src/debug/kernel-*/linux-", release, "");
	add_trees(search, "/lib/modules/", release, "/source");
	add_trees(search, "/lib/modules/", release, "/build");
	add_trees(search, "/usr/src/linux-source-", series, "");
	add_trees(search, "/usr/src/linux-source-", series, ".*");
	add_trees(search, "/usr/src/linux-source-", series, ".*/linux-source-*");
	add_trees(search, "/usr/src/linux-", kernel->version, "");
	if (!search->host->source_folders)
		return;
	vec_each (folder, search->host->source_folders) {
		const char *mismatch = version_mismatch(search, *folder);

		if (mismatch)
			log_notice(search->host->log, "source text may be of the wrong lines: %s", mismatch);
	}
}

/* Whether the first component of `name` is a folder in `folder`. */
static bool leads_into(const char *folder, const char *name)
{
	cleanup_free char *path = xasprintf("%s/%.*s", folder, (int)strcspn(name, "/"), name);
	struct stat status;

	return !stat(path, &status) && S_ISDIR(status.st_mode);
}

/* Tries ever fewer of the last components of the path. The longest match in any folder wins. */
static const char *find_in_given(struct source_search *search, const char *name, const char *compiled, bool in_kernel)
{
	const string_vec *folders = search->host->source_folders;

	for (const char *tail = compiled; folders && tail; tail = strchr(tail, '/')) {
		tail += strspn(tail, "/");
		vec_each (folder, folders) {
			/* A tree that lacks arch/x86/kernel/signal.c must not answer with its kernel/signal.c. */
			bool is_other =
				in_kernel && strlen(tail) < strlen(name) && *name != '/' && leads_into(*folder, name);
			const char *found = is_other ? NULL : file_in(search, *folder, tail);

			if (found)
				return found;
		}
	}
	return NULL;
}

static void tell_of_change(struct source_search *search, const char *path, const char *built)
{
	struct stat source, object;

	if (search->told_of_change || stat(path, &source) || stat(built, &object) ||
	    source.st_mtime <= object.st_mtime || starts_with(path, "/usr/"))
		return;
	log_notice(search->host->log, "source text may be of the wrong lines: %s is newer than %s", path, built);
	search->told_of_change = true;
}

static const char *find_as_compiled(struct source_search *search, const char *name, const char *compiled,
				    bool in_kernel)
{
	struct arena *arena = &search->arena;
	const char *path = arena_printf(arena, "%s%s", search->host->root, compiled);

	if (*compiled != '/' || !is_source_file(path))
		return NULL;
	if (in_kernel && *name != '/' && ends_with(path, name) && strlen(path) > strlen(name) &&
	    !accept_tree(search, arena_strndup(arena, path, strlen(path) - strlen(name) - 1)))
		return NULL;
	return path;
}

static const char *find_in_trees(struct source_search *search, const char *name)
{
	vec_each (tree, &search->trees) {
		const char *found = file_in(search, *tree, name);

		if (found)
			return found;
	}
	return NULL;
}

static const char *find_on_servers(struct source_search *search, const struct debug_file *file, const char *compiled)
{
	const char *path = NULL;
	struct error *error;

	/* The protocol has no way to ask for a relative path. */
	if (!debuginfod_enabled() || search->servers_failed || *compiled != '/' || !*debug_file_build_id(file)->hex)
		return NULL;
	error = download_source(search->host, debug_file_build_id(file), compiled, &path);
	if (!error)
		return is_source_file(path) ? path : NULL;
	search->is_awaited = is_awaited(error);
	search->servers_failed = error->code != ENOENT && !search->is_awaited;
	if (search->servers_failed)
		log_error(search->host->log, error, "no more source text is downloaded");
	else
		error_free(error);
	return NULL;
}

static const char *kernel_advice(struct source_search *search)
{
	const struct build *kernel = search->kernel;
	int series = series_length(kernel->release);

	if (text_equal(kernel->distribution, "ubuntu"))
		return arena_printf(&search->arena, "install linux-source-%.*s.0 and unpack its tarball in /usr/src",
				    series, kernel->release);
	if (text_equal(kernel->distribution, "debian"))
		return arena_printf(&search->arena,
				    "install version %s of linux-source-%.*s and unpack its tarball in /usr/src",
				    kernel->version, series, kernel->release);
	if (text_equal(kernel->distribution, "fedora"))
		return "install the kernel-debuginfo-common package of this kernel";
	return "install the kernel's source";
}

/* Headers that the build made are in no source tree, so the lack of a header is not worth a notice. */
static void tell_of_lack(struct source_search *search, const char *name, bool in_kernel)
{
	bool *told = in_kernel ? &search->told_of_kernel : &search->told_of_user;
	const struct log *log = search->host->log;

	if (*told || ends_with(name, ".h")) {
		log_debug(log, "no source text for %s", name);
		return;
	}
	*told = true;
	if (in_kernel)
		log_notice(log, "no source text for %s%s%s; %s, or give --source-dir DIR", name,
			   search->mismatch ? ": " : "", search->mismatch ? search->mismatch : "",
			   kernel_advice(search));
	else
		log_notice(log, "no source text for %s; give --source-dir DIR", name);
}

/*
 * The path of a regular file of a sane size, which lives as long as the search; else NULL, with a notice at first.
 * Without a `file`, the name is from a recording, which must not lead outside the source trees.
 */
static const char *source_search_find(struct source_search *search, const struct debug_file *file,
				      const struct source_file *source, const struct build *kernel)
{
	const char *compiled = *source->path == '/' || !*source->directory
				       ? source->path
				       : arena_printf(&search->arena, "%s/%s", source->directory, source->path);
	const char *path;

	search->is_awaited = false;
	if (!file && strstr(compiled, "../"))
		return NULL;
	if (kernel && !search->kernel)
		find_trees(search, kernel);
	path = find_in_given(search, source->name, compiled, kernel);
	if (!path && file && (path = find_as_compiled(search, source->name, compiled, kernel)))
		tell_of_change(search, path, debug_file_path(file));
	if (!path && kernel)
		path = find_in_trees(search, source->name);
	if (!path && file)
		path = find_on_servers(search, file, compiled);
	if (!path && !search->is_awaited)
		tell_of_lack(search, source->name, kernel);
	return path;
}

static void source_search_free(struct source_search *search)
{
	vec_free(&search->trees);
	arena_free(&search->arena);
}

#define LINE_LENGTH_MAX 400

struct source_text {
	struct buffer contents;
	string_vec lines; /* none if the file was not found */
	bool is_awaited;
	unsigned int searched_at; /* downloads_ended() at the time */
};

struct source_texts {
	struct source_search search;
	struct table by_name; /* by the pointer that the debug file gave */
	struct arena arena;
};

/* Ends the line in place, without the space around it and with none of its tabs. */
static const char *tidy(char *start, char *end)
{
	while (start < end && isspace((unsigned char)*start))
		start++;
	if (end - start > LINE_LENGTH_MAX) {
		end = start + LINE_LENGTH_MAX;
		memset(end - 3, '.', 3);
	}
	while (end > start && isspace((unsigned char)end[-1]))
		end--;
	*end = '\0';
	for (char *tab = start; (tab = strchr(tab, '\t'));)
		*tab = ' ';
	return start;
}

static void read_lines(const struct log *log, const char *path, struct source_text *text)
{
	struct error *error = file_read(path, &text->contents);
	char *next = text->contents.bytes;

	if (error) {
		log_error(log, error, "some source text is missing");
		return;
	}
	log_debug(log, "source text comes from %s", path);
	for (char *last = next + text->contents.size; next < last;) {
		char *end = memchr(next, '\n', (size_t)(last - next));

		end = end ? end : last;
		vec_push(&text->lines, tidy(next, end));
		next = end + 1;
	}
}

static const char *text_at(struct source_texts *texts, const struct debug_file *file, const struct build *kernel,
			   const char *name, uint32_t line)
{
	const struct source_file named = { name, name, "" }, *source = &named;
	struct source_text *text = table_get(&texts->by_name, (uintptr_t)name);
	const struct host *host = texts->search.host;

	if (!name || !line || (file && !(source = debug_file_source(file, name))))
		return NULL;
	if (!text || (text->is_awaited && text->searched_at != downloads_ended(host))) {
		const char *path = source_search_find(&texts->search, file, source, kernel);

		text = text ?: arena_new(&texts->arena, struct source_text);
		text->is_awaited = texts->search.is_awaited;
		text->searched_at = downloads_ended(host);
		table_put(&texts->by_name, (uintptr_t)name, text);
		if (path)
			read_lines(host->log, path, text);
	}
	return line <= text->lines.count && *text->lines.items[line - 1] ? text->lines.items[line - 1] : NULL;
}

static bool is_if(const char *text)
{
	return text &&
	       (starts_with(text, "if (") || starts_with(text, "} else if (") || starts_with(text, "else if ("));
}

/* Completes a statement that is an `if`, or that names an error on the line after one. */
static bool read_if(struct source_texts *texts, const struct debug_file *file, const struct build *kernel,
		    struct passed_if *statement)
{
	const char *text = text_at(texts, file, kernel, statement->file, statement->line);
	uint32_t next = statement->line;
	int open = 0;

	if (text && !is_if(text) && strstr(text, "-E")) {
		statement->has_held = true;
		text = text_at(texts, file, kernel, statement->file, next = --statement->line);
	}
	if (!is_if(text))
		return false;
	statement->text = text;
	do {
		for (; *text; text++)
			open += (*text == '(') - (*text == ')');
		text = text_at(texts, file, kernel, statement->file, ++next);
	} while (text && open > 0);
	statement->body = text;
	return !statement->has_held || next == statement->line + 1;
}

static void keep_ifs(struct source_texts *texts, const struct debug_file *file, const struct build *kernel,
		     struct source_line *line, size_t statement_count)
{
	cleanup_vec vec(struct passed_if) ifs = { 0 };

	for (size_t i = 0; i < statement_count; i++) {
		struct passed_if statement = line->ifs[i];

		if (read_if(texts, file, kernel, &statement))
			vec_push(&ifs, statement);
	}
	line->if_count = ifs.count;
	if (ifs.count)
		line->ifs = arena_memdup(&texts->arena, ifs.items, ifs.count * sizeof(*ifs.items));
}

void source_text_fill(struct host *host, const struct debug_file *file, const struct build *kernel,
		      struct source_line *line)
{
	size_t statement_count = line->if_count;
	struct inline_frame *frames;

	line->if_count = 0;
	if (!host->wants_source_text)
		return;
	if (!host->sources) {
		host->sources = xcalloc(1, sizeof(*host->sources));
		host->sources->search.host = host;
	}
	line->text = text_at(host->sources, file, kernel, line->file, line->line);
	keep_ifs(host->sources, file, kernel, line, statement_count);
	if (!line->inlined_count)
		return;
	frames = arena_memdup(&host->sources->arena, line->inlined, line->inlined_count * sizeof(*frames));
	for (size_t i = 0; i < line->inlined_count; i++)
		frames[i].text = text_at(host->sources, file, kernel, frames[i].file, frames[i].line);
	line->inlined = frames;
}

void source_texts_close(struct source_texts *texts)
{
	if (!texts)
		return;
	table_each (slot, &texts->by_name) {
		struct source_text *text = slot->value;

		buffer_free(&text->contents);
		vec_free(&text->lines);
	}
	table_free(&texts->by_name);
	source_search_free(&texts->search);
	arena_free(&texts->arena);
	free(texts);
}
