/* The tokens of an expression. */
#pragma once

#include "expr/compiler.h"

/* Returns the next token and reads the one after it. */
struct token token_take(struct compiler *compiler);
/* Whether the next token is this operator or name. */
bool token_is(const struct compiler *compiler, const char *spelling);
/* Takes the next token if it is this one. */
bool token_accept(struct compiler *compiler, const char *spelling);
void token_expect(struct compiler *compiler, const char *spelling);
/* Fails at the next token. `wanted` is what should have come: "a value". */
void token_refuse(struct compiler *compiler, const char *wanted);
/* The text from the next token but one. */
const char *token_lookahead(const struct compiler *compiler);
