/* Types as bytes, with as much as printing a value needs, so that a record stream needs no BTF. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "type/type.h"

/* Of what a pointer points to, only the kind and the name are kept. */
void type_encode(struct buffer *out, const struct type *type);
/*
 * The data may be hostile: a type that is returned is safe to print from type->size bytes, in bounded time.
 * Returns NULL if it is not. The type lives in `arena`.
 */
const struct type *type_decode(struct cursor *cursor, struct arena *arena);

/* The linked form goes on behind pointers, but has only a number for the members of a struct or union. */

struct type_numbering {
	uint32_t (*number_of)(void *context, const struct type *aggregate);
	void *context;
};

/* These become the `load_members` and `origin` of each struct or union. Its number becomes its `origin_id`. */
struct type_loader {
	void (*load_members)(struct type *aggregate);
	void *origin;
};

void type_encode_linked(struct buffer *out, const struct type *type, const struct type_numbering *numbering);
/* From hostile data, members may lie outside their struct, and a struct may hold itself. */
const struct type *type_decode_linked(struct cursor *cursor, struct arena *arena, const struct type_loader *loader);
