/* What decides where a branch instruction goes. */
#pragma once

#include "arch/instruction.h"

#define NO_REGISTER 0xff
#define INSTRUCTION_POINTER 16

/* base + index * scale + displacement, or what is stored there. Registers are numbered as in the encoding. */
struct target_operand {
	uint8_t base, index, scale;
	bool in_memory;
	int32_t displacement; /* from the start of the instruction, if the base is the instruction pointer */
};

/* The condition code of a conditional jump. False for one that tests a register instead of the flags. */
bool branch_condition(const uint8_t *bytes, const struct instruction *instruction, uint8_t *condition);
bool branch_is_taken(uint8_t condition, uint64_t flags);
/* Of an indirect call or jump. False if it has a segment or a form that this cannot express. */
bool branch_operand(const uint8_t *bytes, const struct instruction *instruction, struct target_operand *operand);
/* "rax" or "r11"; NO_REGISTER for anything else. */
uint8_t register_by_name(const char *name);
/* Where a probe's saved registers hold it. */
uint8_t register_offset(uint8_t number);
