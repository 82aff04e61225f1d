#include "sym/source_files.h"

#include "base/buffer.h"
#include "base/text.h"

/* Two paths that share fewer directories, such as /usr/include and /usr/src, are not of one project. */
#define PROJECT_DEPTH_MIN 2

/* Drops "." and resolves "..", which is lost at the start. Every component is followed by a slash. */
static void put_normalized(struct buffer *out, const char *path)
{
	size_t root = *path == '/';

	put_bytes(out, path, root);
	while (*path) {
		size_t length = strcspn(path, "/");

		if (length == 2 && starts_with(path, "..")) {
			out->size -= out->size > root;
			while (out->size > root && out->bytes[out->size - 1] != '/')
				out->size--;
		} else if (length > 1 || (length && *path != '.')) {
			put_bytes(out, path, length);
			put_char(out, '/');
		}
		path += length + (path[length] == '/');
	}
}

/* The part of `path` that leads to the build directory, or to the tree that holds both. */
static size_t root_length(const char *directory, const char *path)
{
	size_t length = 0, depth = 0;

	for (size_t i = 0; path[i] && path[i] == directory[i]; i++) {
		if (i && path[i] == '/') {
			length = i + 1;
			depth++;
		}
	}
	return !directory[length] || (*path == '/' && depth >= PROJECT_DEPTH_MIN) ? length : 0;
}

static const char *short_name(struct arena *arena, const char *directory, const char *path)
{
	cleanup_buffer struct buffer base = { 0 }, name = { 0 };

	put_normalized(&base, directory);
	put_normalized(&name, path);
	name.size -= name.size > 0;
	buffer_text(&name);
	return arena_strdup(arena, name.bytes + root_length(buffer_text(&base), name.bytes));
}

/* libdw puts the compilation directory before some names, which for a relative one would count twice. */
static const char *without_directory(const char *directory, const char *path)
{
	size_t length = strlen(directory);

	return length && *path != '/' && starts_with(path, directory) && path[length] == '/' ? path + length + 1 : path;
}

const char *source_files_add(struct source_files *files, const char *directory, const char *path)
{
	struct source_file *file;
	uint64_t key;

	path = without_directory(directory, path);
	key = hash_string(directory) * 31 + hash_string(path);
	for (; (file = table_get(&files->by_path, key)); key++)
		if (text_equal(file->path, path) && text_equal(file->directory, directory))
			return file->name;
	file = arena_new(&files->arena, struct source_file);
	file->name = short_name(&files->arena, directory, path);
	file->path = arena_strdup(&files->arena, path);
	file->directory = arena_strdup(&files->arena, directory);
	table_put(&files->by_path, key, file);
	table_put(&files->by_name, (uintptr_t)file->name, file);
	return file->name;
}

const struct source_file *source_files_find(const struct source_files *files, const char *name)
{
	return table_get(&files->by_name, (uintptr_t)name);
}

void source_files_free(struct source_files *files)
{
	table_free(&files->by_path);
	table_free(&files->by_name);
	arena_free(&files->arena);
}
