/* C's rules for the operators that compute. `at` is the operator's place in the text. */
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
const struct expr *literal_match(struct compiler *compiler, struct operand probed, struct operand pattern);
