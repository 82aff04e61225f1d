/*
 * A machine instruction in terms that hold for any architecture: where it leads, and what it does to general
 * registers, memory and the flags. The functions that fill these in are in arch/arch.h.
 */
#pragma once

#include "base/bits.h"
#include "base/memory.h"

#define INSTRUCTION_MAX 15

/* Each architecture numbers its general registers from 0. */
#define CPU_REGISTER_COUNT 16
#define CPU_NO_REGISTER CPU_REGISTER_COUNT
#define CPU_BIT(number) (1U << (number))
#define NO_REGISTER 0xff /* in a target_operand, which can also name the instruction pointer */

enum flow {
	FLOW_PLAIN,
	FLOW_JCC,
	FLOW_REL_CALL,
	FLOW_IND_CALL,
	FLOW_RETURN,
	FLOW_IND_JMP,
	FLOW_REL_JMP,
	FLOW_FAR,  /* system calls, returns from interrupts, changes of segment */
	FLOW_TRAP, /* always raises an exception */
};

struct instruction {
	uint64_t address;
	uint64_t target; /* of a direct branch; else 0 */
	enum flow flow;
	uint8_t size;
};

/* base + index * scale + displacement, or what is stored there. */
struct target_operand {
	uint8_t base, index, scale;
	bool in_memory;
	int32_t displacement; /* from the start of the instruction, if the base is the instruction pointer */
};

enum operand_kind {
	OPERAND_OTHER, /* none, or a register that is not the low part of a general one */
	OPERAND_REGISTER,
	OPERAND_IMMEDIATE,
	OPERAND_MEMORY,
};

struct effect_operand {
	enum operand_kind kind;
	uint8_t base; /* of memory: CPU_NO_REGISTER unless the address is one register plus `number` */
	uint8_t size;
	int64_t number;
};

enum operation {
	OPERATION_NONE,	       /* nothing but `clobbers` and `sets_flags` */
	OPERATION_MOVE,	       /* target = source, extended with zeros */
	OPERATION_MOVE_SIGNED, /* target = source, extended with its sign */
	OPERATION_ADDRESS,     /* target = the address of source */
	OPERATION_ADD,	       /* target += source, an immediate */
	OPERATION_OR,
	OPERATION_COMBINE, /* target = some function of target and source */
	OPERATION_REPLACE, /* target = something else */
	OPERATION_EXCHANGE,
	OPERATION_PUSH, /* of target */
	OPERATION_POP,
	OPERATION_LEAVE,
	OPERATION_COMPARE,    /* flags of target - source */
	OPERATION_TEST,	      /* flags of target & source */
	OPERATION_SELECT,     /* target = source if the condition holds */
	OPERATION_FROM_FLAGS, /* target = some function of the flags */
};

/* Each odd one is the opposite of the one before. */
enum condition {
	CONDITION_EQUAL,
	CONDITION_NOT_EQUAL,
	CONDITION_BELOW,
	CONDITION_NOT_BELOW,
	CONDITION_ABOVE,
	CONDITION_NOT_ABOVE,
	CONDITION_LESS,
	CONDITION_NOT_LESS,
	CONDITION_GREATER,
	CONDITION_NOT_GREATER,
	CONDITION_SIGN,
	CONDITION_NOT_SIGN,
	CONDITION_OTHER,
};

/* How a condition came out. */
enum outcome {
	OUTCOME_OPEN,
	OUTCOME_TRUE,
	OUTCOME_FALSE,
};

struct effects {
	enum operation operation;
	struct effect_operand target, source;
	enum condition condition; /* of a conditional jump or move */
	uint16_t clobbers;	  /* CPU_BIT() of each register that it writes besides the target */
	bool sets_flags;
};

static inline bool instruction_is_call(const struct instruction *instruction)
{
	return instruction->flow == FLOW_REL_CALL || instruction->flow == FLOW_IND_CALL;
}

static inline uint64_t instruction_end(const struct instruction *instruction)
{
	return instruction->address + instruction->size;
}

/* Whether it asks which of two numbers is larger, with or without their signs. */
static inline bool condition_is_ordering(enum condition condition)
{
	return condition >= CONDITION_BELOW && condition <= CONDITION_NOT_GREATER;
}

/* Whether a condition holds after comparing the low `size` bytes of two numbers. Not for CONDITION_OTHER. */
static inline bool condition_holds(enum condition condition, uint64_t left, uint64_t right, unsigned int size)
{
	const bool outcomes[] = {
		low_bytes(left, size) == low_bytes(right, size),
		low_bytes(left, size) < low_bytes(right, size),
		low_bytes(left, size) > low_bytes(right, size),
		sign_extended(left, size) < sign_extended(right, size),
		sign_extended(left, size) > sign_extended(right, size),
		sign_extended(left - right, size) < 0,
	};

	return outcomes[condition / 2] != condition % 2;
}
