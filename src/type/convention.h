/* Where a function's arguments and result are, by the x86-64 System V convention. */
#pragma once

#include "type/type.h"

#define ARGUMENT_REGISTERS 6

enum argument_home {
	IN_REGISTERS, /* `index` counts from rdi; a value of 9 to 16 bytes takes the next register too */
	ON_STACK,     /* `index` counts 8-byte words from the one after the return address */
	UNREACHABLE,  /* in a floating-point register, or the convention cannot be told */
};

struct argument_location {
	enum argument_home home;
	uint32_t index;
	uint32_t words;
};

enum result_home {
	RESULT_NONE,
	RESULT_IN_REGISTERS, /* rax, and rdx past 8 bytes */
	RESULT_IN_MEMORY,    /* rax points to it */
	RESULT_UNREACHABLE,
};

/* `locations` has room for every parameter of `function`. */
enum result_home convention_locate(const struct type *function, struct argument_location *locations);

/*
 * Why a BPF trampoline that carries `max_words` words of arguments cannot take this prototype, or NULL if it can:
 * "it is variadic", "it returns a struct". In a trampoline each parameter takes `words` words, in order.
 */
const char *convention_trampoline_obstacle(const struct type *function, unsigned int max_words);
