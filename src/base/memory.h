/* Allocation that cannot fail, and ownership that ends with a scope. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define must_check __attribute__((warn_unused_result))
#define printf_like(text, first) __attribute__((format(printf, text, first)))

#define PAGE_BYTES 4096

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#ifndef MIN
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#endif
#define ROUND_UP(value, step) (((value) + (step) - 1) / (step) * (step))

/* Runs `function(&variable)` when the variable's scope ends. */
#define cleanup(function) __attribute__((cleanup(function)))
#define cleanup_free cleanup(free_indirect)
#define cleanup_close cleanup(close_indirect)
#define cleanup_fclose cleanup(fclose_indirect)

/* Moves ownership out of a variable that has a cleanup. */
#define take(pointer)                                                                                                  \
	({                                                                                                             \
		__auto_type taken_ = (pointer);                                                                        \
		(pointer) = NULL;                                                                                      \
		taken_;                                                                                                \
	})

static inline int take_fd(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}

static inline void free_indirect(void *pointer)
{
	free(*(void **)pointer);
}

void close_indirect(int *fd);
void fclose_indirect(FILE **file);

/* These exit when memory runs out, so never pass them a size that a file claims without checking it. */
void *xmalloc(size_t size) __attribute__((returns_nonnull));
void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xrealloc(void *old, size_t size) __attribute__((returns_nonnull));
void *xmemdup(const void *bytes, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text) __attribute__((returns_nonnull));
char *xstrndup(const char *text, size_t length) __attribute__((returns_nonnull));
char *xasprintf(const char *format, ...) printf_like(1, 2) __attribute__((returns_nonnull));
char *xvasprintf(const char *format, va_list arguments) printf_like(1, 0) __attribute__((returns_nonnull));

/* The text that the variadic arguments of the calling function format to. The caller frees it. */
#define xformatted(format)                                                                                             \
	({                                                                                                             \
		va_list arguments_;                                                                                    \
		va_start(arguments_, format);                                                                          \
		char *text_ = xvasprintf(format, arguments_);                                                          \
		va_end(arguments_);                                                                                    \
		text_;                                                                                                 \
	})

/* Many small allocations that are freed together. A zeroed arena is empty. */
struct arena {
	struct arena_block *blocks;
	size_t used, room; /* of the newest block */
	size_t total;
};

/* Zeroed, and aligned for any type. */
void *arena_alloc(struct arena *arena, size_t size) __attribute__((returns_nonnull));
void *arena_memdup(struct arena *arena, const void *bytes, size_t size) __attribute__((returns_nonnull));
/* NULL stays NULL. */
char *arena_strdup(struct arena *arena, const char *text);
char *arena_strndup(struct arena *arena, const char *text, size_t length) __attribute__((returns_nonnull));
char *arena_printf(struct arena *arena, const char *format, ...) printf_like(2, 3) __attribute__((returns_nonnull));
void arena_free(struct arena *arena);
#define arena_new(arena, type) ((type *)arena_alloc(arena, sizeof(type)))
