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
