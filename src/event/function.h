/* A whole function, decoded: its own symbol and the .cold parts that it jumps to. */
#pragma once

#include "arch/arch.h"
#include "event/catalog.h"

#define FUNCTION_PARTS_MAX 4

struct function_part {
	const struct symbol *symbol;
	const uint8_t *code;
	size_t first, count; /* of its instructions */
};

struct function {
	struct function_part parts[FUNCTION_PARTS_MAX];
	size_t part_count;
	vec(struct instruction) instructions; /* part by part */
};

/*
 * Fails unless it decodes cleanly, because a probe that is not on an instruction boundary corrupts what it probes.
 * Free the function after a failure too.
 */
must_check struct error *function_decode(struct catalog *catalog, const struct symbol *symbol,
					 struct function *function);
/* For a way into a cold part that no instruction shows. Does nothing if `address` is in none, or in a known one. */
must_check struct error *function_add_cold_part(struct catalog *catalog, struct function *function, uint64_t address);
/* The position of the instruction that starts at an address, or SIZE_MAX. */
size_t function_find(const struct function *function, uint64_t address);
/* The part that holds an address, or NULL. */
const struct function_part *function_part_at(const struct function *function, uint64_t address);
const uint8_t *function_bytes(const struct function *function, const struct instruction *instruction);
/* It is declared inline, so it has no entry hook even where the compiler kept it apart from its wrapper. May be NULL.
 */
bool is_syscall_body(const struct symbol *symbol);
bool function_name_is_cold(const char *name);
/* By their names alone. `part` may be NULL. */
bool symbol_is_cold_part_of(const struct symbol *part, const struct symbol *symbol);
/* Whether the instruction that holds an address can run again in the same call. */
bool function_loops_at(struct catalog *catalog, const struct symbol *symbol, uint64_t address);
void function_free(struct function *function);

/* Whether it is known to end the task or the system, so that the code after a call to it is unrelated. May be NULL. */
bool function_never_returns(const struct symbol *symbol);
/* Whether it does nothing but throw an exception. May be NULL. */
bool function_throws(const struct symbol *symbol);
/* It is an entry of a PLT. May be NULL. */
bool function_is_stub(const struct symbol *symbol);
/* The function of a library that a stub leads to, or NULL if that is unknown or not worth following. */
const struct symbol *stub_target(struct catalog *catalog, const struct symbol *stub);
