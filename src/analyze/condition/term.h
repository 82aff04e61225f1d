/*
 * The history of a value along one path: what it was computed from, and its number where that is known. A term stands
 * for one moment, so two loads of one member are two terms. Terms live in an arena and are simplified as they are made.
 */
#pragma once

#include "arch/arch.h"
#include "base/vec.h"
#include "sym/place.h"

enum term_kind {
	TERM_NUMBER,
	TERM_UNKNOWN,
	TERM_STACK,	   /* the stack pointer, at the start or after it was aligned */
	TERM_PRIVATE_AREA, /* of the CPU or the thread */
	TERM_PARAMETER,	   /* `number` of `call`; left is what the caller passed, if that was seen */
	TERM_RESULT,	   /* of `call` */
	TERM_LOAD,	   /* from the address left, during `call` */
	TERM_NARROWED,	   /* the low bytes of left */
	TERM_EXTENDED,	   /* left, with its sign */
	TERM_PARTIAL,	   /* left, below bytes that mean nothing */
	TERM_CALCULATION,  /* of left and right */
	TERM_COMPARISON,   /* 1 if `condition` holds for `number` bytes of left and right, else 0 */
	TERM_CHOICE,	   /* right if `chooser` is 1, else left */
};

/* Just before the instruction at `address`, a register holds the term; or else its memory operand does. */
struct sight {
	uint64_t address; /* 0 if there is no such place */
	uint8_t holder;
};

struct call {
	const struct symbol *function; /* NULL if it is unknown */
	struct term *arguments[ARGUMENT_REGISTERS];
	/* Of one that the path goes into. */
	struct term *parameters[ARGUMENT_REGISTERS];
	const struct term *stack; /* with `frame`, the address above its return address */
	int64_t frame;
	struct term *result; /* of any other */
};

struct term {
	enum term_kind kind;
	enum calculation calculation;
	enum condition condition;
	uint8_t size; /* wider uses extend it with zeros */
	uint8_t weight;
	struct term *left, *right, *chooser;
	struct term *whole; /* it equals the low bytes of this one too */
	uint64_t number;
	const struct call *call;
	struct sight first, last;

	/* Of a load: where it ran, from which register, and the aligned word that a gauge read there. */
	struct sight origin;
	struct term *pointer; /* what that register held */
	bool has_word;
	uint8_t offset_in_word;
	uint64_t word;

	uint8_t known; /* low bytes of `value` */
	uint64_t value;
};

struct memory_access {
	struct term *address;
	uint8_t size;
};

typedef vec(struct memory_access) memory_access_vec;

/* Parameters beyond the registers are numbered on, by their words on the stack. Those of a system call start here. */
#define FIRST_SYSCALL_PARAMETER 64

/* A term that has grown too large to read becomes an unknown one, so every walk over terms is short. */
struct term *term_new(struct arena *arena, struct term model);
struct term *term_number(struct arena *arena, uint64_t number, uint8_t size);
struct term *term_unknown(struct arena *arena, uint8_t size);
struct term *term_narrowed(struct arena *arena, struct term *term, uint8_t size);
struct term *term_extended(struct arena *arena, struct term *term, uint8_t from, uint8_t to);
/* For CALC_SWAP_BYTES, `right` is the number 1. */
struct term *term_calculated(struct arena *arena, enum calculation calculation, struct term *left, struct term *right,
			     uint8_t size);
struct term *term_compared(struct arena *arena, enum condition condition, struct term *left, struct term *right,
			   uint8_t size);

/* How many low bytes of it are known: 8 if all are. */
uint8_t term_known(const struct term *term, uint64_t *value);
/* Notes the low `size` bytes of its value, and what follows for its parts. False if that contradicts what is known. */
must_check bool term_learn(struct term *term, uint64_t value, uint8_t size);
/* Whether the values of its parts give its own. */
bool term_is_consistent(const struct term *term);
/* Takes a constant summand off an address. */
struct term *term_without_offset(struct term *address, int64_t *offset);

static inline bool term_value(const struct term *term, uint64_t *value)
{
	return term_known(term, value) == sizeof(*value);
}

static inline bool term_is(const struct term *term, enum calculation calculation)
{
	return term->kind == TERM_CALCULATION && term->calculation == calculation;
}

/* Whether it is that calculation, with a number on the right. */
static inline bool term_is_with_number(const struct term *term, enum calculation calculation)
{
	return term_is(term, calculation) && term->right->kind == TERM_NUMBER;
}
