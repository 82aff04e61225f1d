/* Growable arrays of any type. A zeroed one is empty; growing moves the items. */
#pragma once

#include "base/memory.h"

#define vec(type)                                                                                                      \
	struct {                                                                                                       \
		type *items;                                                                                           \
		size_t count, room;                                                                                    \
	}

/* For a local vector: its first member is the allocation. */
#define cleanup_vec cleanup_free

#define vec_reserve(vector, wanted)                                                                                    \
	((wanted) > (vector)->room ? (void)((vector)->items = vec_grow((vector)->items, &(vector)->room, (wanted),     \
								       sizeof(__typeof__(*(vector)->items))))          \
				   : (void)0)

/* Appends a value and gives its address. */
#define vec_push(vector, ...)                                                                                          \
	({                                                                                                             \
		__typeof__(*(vector)->items) pushed_ = __VA_ARGS__;                                                    \
		vec_reserve(vector, (vector)->count + 1);                                                              \
		(vector)->items[(vector)->count] = pushed_;                                                            \
		&(vector)->items[(vector)->count++];                                                                   \
	})

/* Makes `vector` hold what `from` does. */
#define vec_assign(vector, from)                                                                                       \
	({                                                                                                             \
		(vector)->count = 0;                                                                                   \
		for (size_t at_ = 0; at_ < (from)->count; at_++)                                                       \
			vec_push(vector, (from)->items[at_]);                                                          \
	})

/* Takes out every item that equals `unwanted`, and keeps the order of the others. */
#define vec_remove(vector, unwanted)                                                                                   \
	({                                                                                                             \
		size_t kept_ = 0;                                                                                      \
		for (size_t at_ = 0; at_ < (vector)->count; at_++)                                                     \
			if ((vector)->items[at_] != (unwanted))                                                        \
				(vector)->items[kept_++] = (vector)->items[at_];                                       \
		(void)((vector)->count = kept_);                                                                       \
	})

#define vec_last(vector) (&(vector)->items[(vector)->count - 1])

/* Declares `item`, a pointer to each item in turn. */
#define vec_each(item, vector)                                                                                         \
	for (__auto_type item = (vector)->items; item && item < (vector)->items + (vector)->count; item++)

#define vec_sort(vector, compare)                                                                                      \
	((vector)->count ? qsort((vector)->items, (vector)->count, sizeof(__typeof__(*(vector)->items)), compare)      \
			 : (void)0)

/* A copy of the items that lives in `arena`; NULL if there are none. */
#define vec_keep(arena, vector)                                                                                        \
	((vector)->count ? arena_memdup(arena, (vector)->items, (vector)->count * sizeof(*(vector)->items)) : NULL)

#define vec_free(vector) (free((void *)(vector)->items), (vector)->items = NULL, (vector)->count = (vector)->room = 0)

/* For comparison functions: -1, 0 or 1. */
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

typedef vec(const char *) string_vec;
typedef vec(uint64_t) u64_vec;
typedef vec(int) fd_vec;

static inline int compare_u64(const void *one, const void *other)
{
	return ORDER(*(const uint64_t *)one, *(const uint64_t *)other);
}

static inline void *vec_grow(void *items, size_t *room, size_t wanted, size_t item_size)
{
	*room = MAX(wanted, *room * 2 + 8);
	return xrealloc(items, *room * item_size);
}
