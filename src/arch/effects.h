/* What one instruction does to general registers, memory and the flags. Control flow is in instruction.h. */
#pragma once

#include "base/memory.h"

/* In the order of their encoding. */
enum cpu_register {
	CPU_AX,
	CPU_CX,
	CPU_DX,
	CPU_BX,
	CPU_SP,
	CPU_BP,
	CPU_SI,
	CPU_DI,
	CPU_R8,
	CPU_R9,
	CPU_R10,
	CPU_R11,
	CPU_REGISTER_COUNT = 16,
	CPU_NO_REGISTER = CPU_REGISTER_COUNT,
};

#define CPU_BIT(name) (1U << (name))
#define CPU_ARGUMENTS                                                                                                  \
	(CPU_BIT(CPU_DI) | CPU_BIT(CPU_SI) | CPU_BIT(CPU_DX) | CPU_BIT(CPU_CX) | CPU_BIT(CPU_R8) | CPU_BIT(CPU_R9))
#define CPU_CALLER_SAVED (CPU_ARGUMENTS | CPU_BIT(CPU_AX) | CPU_BIT(CPU_R10) | CPU_BIT(CPU_R11))

enum operand_kind {
	OPERAND_OTHER, /* none, or a register that is not the low part of a general one */
	OPERAND_REGISTER,
	OPERAND_IMMEDIATE,
	OPERAND_MEMORY,
};

struct effect_operand {
	enum operand_kind kind;
	enum cpu_register base; /* of memory: CPU_NO_REGISTER unless the address is one register plus `number` */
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

struct effects {
	enum operation operation;
	struct effect_operand target, source;
	enum condition condition; /* of a conditional jump or move */
	uint16_t clobbers;	  /* CPU_BIT() of each register that it writes besides the target */
	bool sets_flags;
};

/* `size` is the instruction's own. One that cannot be decoded clobbers everything but the stack pointer. */
struct effects instruction_effects(const uint8_t *bytes, size_t size);
/* Whether a condition holds after comparing the low `size` bytes of two numbers. Not for CONDITION_OTHER. */
bool condition_holds(enum condition condition, uint64_t left, uint64_t right, unsigned int size);
