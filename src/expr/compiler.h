/*
 * The state of one compilation, which parses, checks and lowers in a single pass. Only the first failure counts. After
 * it the text seems to have ended and every function still returns something valid, so callers need not check.
 */
#pragma once

#include "expr/expr.h"

enum token_kind {
	TOKEN_END,
	TOKEN_NAME,
	TOKEN_NUMBER,
	TOKEN_STRING,
	TOKEN_OPERATOR,
};

struct token {
	enum token_kind kind;
	const char *at, *end;	 /* in the text */
	const char *spelling;	 /* for a string, its contents */
	const struct type *type; /* of a number */
	uint64_t value;		 /* of a number; the length of a string */
};

struct compiler {
	const char *text;
	const struct expr_scope *scope;
	struct arena *arena;
	struct token token; /* the next one */
	struct error *error;
	unsigned int needs, nesting;
	bool is_unevaluated;
	const char *likely_string; /* the spot after the last "comm ==", for a hint about quotes */
};

/* `at` points into the text. */
void compiler_fail(struct compiler *compiler, const char *at, const char *format, ...) printf_like(3, 4);
/* "; did you mean x?", or "" if nothing was close. */
const char *compiler_suggestion(struct compiler *compiler, const struct nearest *nearest);
/* Goes one level deeper, and fails past the limit. The caller lowers `nesting` again. */
void compiler_nest(struct compiler *compiler);

/* The tokens of an expression. */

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
