/* What the names in an expression stand for: variables, constants and types. */
#pragma once

#include "expr/compiler.h"
#include "expr/operand.h"

/* Looks a name up in the order that struct expr_scope gives, and fails with a suggestion if it is unknown. */
struct operand scope_value(struct compiler *compiler, const struct token *name);

/* Types as they are written in casts and after sizeof. */

/* Whether a type starts at the next token, which follows a parenthesis. */
bool at_type_name(const struct compiler *compiler);
const struct type *parse_type_name(struct compiler *compiler);
/* char as the traced code has it: Linux makes it unsigned from 6.2 on. */
const struct type *plain_char(const struct compiler *compiler);
