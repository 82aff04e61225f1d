/* The registers, flags and stack of a replay, as terms, and what one instruction that is no branch does to them. */
#pragma once

#include "analyze/condition/term.h"
#include "analyze/path/executed.h"
#include "event/readings.h"

struct stack_slot {
	int64_t offset;
	uint8_t size;
	struct term *term;
};

enum flags_kind {
	FLAGS_UNKNOWN,
	FLAGS_DIFFERENCE, /* of left and right */
	FLAGS_SUM,	  /* left is the sum, and right a summand */
	FLAGS_SIGN,	  /* only whether left is 0 or negative */
	FLAGS_BIT,	  /* left is the bit */
};

struct term_flags {
	enum flags_kind kind;
	struct term *left, *right;
	uint8_t size;
	uint64_t address;
};

struct state {
	struct arena *arena;
	struct term *registers[CPU_REGISTER_COUNT];
	struct term_flags flags;
	struct term *stack, *private_area;
	vec(struct stack_slot) slots; /* by their offset from `stack` */
	int64_t lowest_shared;	      /* other code may know the addresses of the slots from here up */
	memory_access_vec *accesses;
	struct call *frame;
	bool is_syscall; /* the frame's first argument is the saved registers */

	/* Of the instruction that is running. */
	const struct executed *executed;
	const struct reading *reading;
	struct term *newest_parameter; /* that it has loaded */
	bool is_contradicted;
};

/* Forgets everything. */
void state_reset(struct state *state);
/* Forgets what unknown code of the same call may have changed. It has spared the stack pointer. */
void state_pass_gap(struct state *state, struct gap_effects gap);
void state_run(struct state *state);
/* Callees may change these. */
void state_forget_shared(struct state *state);
void state_move_stack(struct state *state, int64_t distance);
/* False if it is not an address on the stack. */
bool state_stack_offset(const struct state *state, struct term *address, int64_t *offset);
struct term *state_comparison(const struct state *state, enum condition condition);
