#include "base/memory.h"

#include <string.h>
#include <unistd.h>

#define ARENA_BLOCK_SIZE 32768

struct arena_block {
	struct arena_block *next;
	max_align_t bytes[];
};

static void *checked(void *allocation)
{
	if (!allocation) {
		(void)fputs("lbrtrace: error: out of memory\n", stderr);
		_exit(EXIT_FAILURE);
	}
	return allocation;
}

void close_indirect(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

void fclose_indirect(FILE **file)
{
	if (*file)
		(void)fclose(*file);
}

void *xmalloc(size_t size)
{
	return checked(malloc(size ? size : 1));
}

void *xcalloc(size_t count, size_t size)
{
	return checked(calloc(count ? count : 1, size ? size : 1));
}

void *xrealloc(void *old, size_t size)
{
	return checked(realloc(old, size ? size : 1));
}

void *xmemdup(const void *bytes, size_t size)
{
	void *copy = xmalloc(size);

	return size ? memcpy(copy, bytes, size) : copy;
}

char *xstrdup(const char *text)
{
	return checked(strdup(text));
}

char *xstrndup(const char *text, size_t length)
{
	return checked(strndup(text, length));
}

char *xvasprintf(const char *format, va_list arguments)
{
	char *text;

	return checked(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *xasprintf(const char *format, ...)
{
	return xformatted(format);
}

void *arena_alloc(struct arena *arena, size_t size)
{
	void *allocation;

	size = ROUND_UP(size, _Alignof(max_align_t));
	if (!arena->blocks || size > arena->room - arena->used) {
		size_t room = MAX(size, ARENA_BLOCK_SIZE);
		struct arena_block *block = xcalloc(1, sizeof(*block) + room);

		block->next = arena->blocks;
		*arena = (struct arena){ .blocks = block, .room = room, .total = arena->total + room };
	}
	allocation = (char *)arena->blocks->bytes + arena->used;
	arena->used += size;
	return allocation;
}

void *arena_memdup(struct arena *arena, const void *bytes, size_t size)
{
	void *copy = arena_alloc(arena, size);

	return size ? memcpy(copy, bytes, size) : copy;
}

char *arena_strndup(struct arena *arena, const char *text, size_t length)
{
	return memcpy(arena_alloc(arena, length + 1), text, length);
}

char *arena_strdup(struct arena *arena, const char *text)
{
	return text ? arena_strndup(arena, text, strlen(text)) : NULL;
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
	cleanup_free char *text = xformatted(format);

	return arena_strndup(arena, text, strlen(text));
}

void arena_free(struct arena *arena)
{
	while (arena->blocks) {
		struct arena_block *next = arena->blocks->next;

		free(arena->blocks);
		arena->blocks = next;
	}
	*arena = (struct arena){ 0 };
}
