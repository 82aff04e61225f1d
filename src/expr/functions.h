/* The functions that an expression can call. */
#pragma once

#include "expr/operand.h"

struct builtin_function {
	const char *name;
	struct operand (*lower)(struct compiler *compiler, struct operand argument);
	/* With a length as the second argument; NULL if it takes none. */
	struct operand (*lower_sized)(struct compiler *compiler, struct operand argument, struct operand length);
};

/* Fails and returns NULL if there is none. */
const struct builtin_function *find_builtin_function(struct compiler *compiler, const struct token *name);
