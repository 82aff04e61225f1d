/* One machine instruction, as far as control flow goes. */
#pragma once

#include "base/memory.h"

#define INSTRUCTION_MAX 15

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

/*
 * Decodes the start of `bytes`, which the program has at `address`. False if that is no instruction whose size is
 * certain, or is cut short. Recent results are remembered, so asking again is cheap.
 */
must_check bool instruction_decode(const uint8_t *bytes, size_t size, uint64_t address,
				   struct instruction *instruction);
/* Whether it is a no-op or a breakpoint, such as fill the space between functions. */
bool instruction_is_filler(const uint8_t *bytes, const struct instruction *instruction);

static inline bool instruction_is_call(const struct instruction *instruction)
{
	return instruction->flow == FLOW_REL_CALL || instruction->flow == FLOW_IND_CALL;
}

static inline uint64_t instruction_end(const struct instruction *instruction)
{
	return instruction->address + instruction->size;
}
