/*
 * What an instruction computes, exactly enough to write it as C. `struct effects` is the coarser view, for analyses
 * that only follow where values go. Neither names an architecture.
 */
#pragma once

#include "arch/instruction.h"

/* Unless it says otherwise: target = left OPERATION right. */
enum calculation {
	CALC_OTHER, /* see its effects */
	CALC_MOVE,  /* of left, extended with zeros */
	CALC_MOVE_SIGNED,
	CALC_ADDRESS, /* of left */
	CALC_ADD,
	CALC_SUBTRACT,
	CALC_MULTIPLY,
	CALC_AND,
	CALC_OR,
	CALC_XOR,
	CALC_SHIFT_LEFT,
	CALC_SHIFT_RIGHT,
	CALC_SHIFT_SIGNED,
	CALC_SWAP_BYTES,   /* of left */
	CALC_TEST_BIT,	   /* CONDITION_BELOW holds if left has bit number `right`; the target becomes unknown */
	CALC_SELECT,	   /* right if the condition holds, else left */
	CALC_SET,	   /* 1 if the condition holds, else 0 */
	CALC_MASK,	   /* -1 if the condition holds, else 0 */
	CALC_EXCHANGE_ADD, /* an addition, after which right holds what left did */
	CALC_PUSH,	   /* of left */
	CALC_POP,
};

/* A register, a number, or the memory at base + index * scale + number. */
struct term_operand {
	enum operand_kind kind;
	uint8_t base, index; /* or CPU_NO_REGISTER */
	uint8_t scale, size;
	bool is_second_byte; /* of its register */
	bool is_relative;    /* the address counts from the end of the instruction */
	bool is_private;     /* it lies in the area of this CPU, or in user code of this thread */
	int64_t number;
};

struct computation {
	enum calculation calculation;
	struct term_operand target; /* OPERAND_OTHER if only the flags are kept */
	struct term_operand left, right;
	enum condition condition;
};

static inline bool are_one_register(const struct term_operand *a, const struct term_operand *b)
{
	return a->kind == OPERAND_REGISTER && b->kind == OPERAND_REGISTER && a->base == b->base &&
	       a->is_second_byte == b->is_second_byte;
}
