/*
 * C's rules for the operators that compute, and the functions that an expression can call. `at` is the operator's
 * place in the text.
 */
#pragma once

#include "expr/operand.h"

struct binary_operator {
	const char *spelling;
	unsigned int precedence; /* higher binds tighter */
	enum expr_op op;
};

/* NULL if the token is none. */
const struct binary_operator *binary_operator(const struct token *token);

/* `*at` is one of + - ~ ! * & */
struct operand lower_unary(struct compiler *compiler, const char *at, struct operand operand);
struct operand lower_binary(struct compiler *compiler, const char *at, const struct binary_operator *binary,
			    struct operand left, struct operand right);
struct operand lower_index(struct compiler *compiler, const char *at, struct operand left, struct operand right);
struct operand lower_choice(struct compiler *compiler, const char *at, struct operand condition, struct operand yes,
			    struct operand no);

/* Strings, and comparisons with what stands between double quotes. */

/* The string in an array or behind a pointer, as an OPERAND_STRING. */
struct operand operand_string(struct compiler *compiler, struct operand operand);

/* The functions that an expression can call. */

struct builtin_function {
	const char *name;
	struct operand (*lower)(struct compiler *compiler, struct operand argument);
	/* With a length as the second argument; NULL if it takes none. */
	struct operand (*lower_sized)(struct compiler *compiler, struct operand argument, struct operand length);
};

/* Fails and returns NULL if there is none. */
const struct builtin_function *find_builtin_function(struct compiler *compiler, const struct token *name);
