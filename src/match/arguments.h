/*
 * Decides where a function's arguments are read from. DWARF comes first, since a compiler may change how a function is
 * called. The ABI fills in what DWARF leaves open, but only if the two agree everywhere else.
 */
#pragma once

#include "match/prologue.h"

/* A larger value is not captured. */
#define ARGUMENT_SIZE_MAX 512

struct argument_plan {
	struct argument_location *locations; /* per parameter */
	enum result_home result_home;
	struct pieces result; /* for RESULT_IN_PIECES */
	bool obeys_abi;
};

struct compiled_function {
	struct signature signature;
	const uint8_t *code; /* may be NULL */
	size_t size;
	bool is_clone; /* such as f.isra.0 */
	bool is_local; /* all its callers are in its own file */
};

struct argument_plan arguments_by_abi(const struct type *prototype, struct arena *arena);
/* The signature has a prototype. */
struct argument_plan arguments_as_compiled(const struct compiled_function *function, struct arena *arena);
/* For the first registers of Go's convention, as many as `prototype` has parameters. */
struct argument_plan arguments_of_raw_go(const struct type *prototype, struct arena *arena);
