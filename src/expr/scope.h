/* What names mean. */
#pragma once

#include "expr/operand.h"

/* Whether it is a variable or a name such as pid. These hide typedefs. */
bool scope_has_variable(const struct compiler *compiler, const char *name);
struct operand scope_value(struct compiler *compiler, const struct token *name);
/* "struct sock", "size_t"; NULL if there is none. */
const struct type *scope_type(const struct compiler *compiler, const char *name);
/* Offers the tags that go with `keyword` (struct, union or enum), or typedefs if it is NULL. */
void scope_offer_types(const struct compiler *compiler, const char *keyword, struct nearest *nearest);
