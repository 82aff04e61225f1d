/* Runs one function's instructions without their data, and remembers where each value came from. */
#pragma once

#include "arch/arch.h"
#include "sym/place.h"

#define SLOTS_MAX 40
#define NO_STEP (-1)

enum origin {
	ORIGIN_EARLIER, /* it was there before the first step */
	ORIGIN_CONSTANT,
	ORIGIN_CALL,
	ORIGIN_CALL_STORE, /* a local variable whose address a callee was given */
	ORIGIN_MEMORY,
	ORIGIN_SELECT,
	ORIGIN_FLAGS,
	ORIGIN_COMPUTED,
};

/* Copies and extensions of a value keep its origin, step and home. */
struct value {
	uint64_t number; /* if known; else the stack offset that it points to or was found at */
	int32_t step;	 /* that made it */
	enum origin origin : 8;
	uint8_t home; /* where the caller or a callee left it */
	bool known : 1;
	bool doubtful : 1; /* a callee may have changed it since, or only a branch told its number */
	bool on_stack : 1; /* it is an address in the stack */
	bool altered : 1;  /* arithmetic has changed it since it was made */
	bool merged : 1;   /* it combines several conditions */
};

struct slot {
	int64_t offset;
	struct value value;
	uint8_t size;
	bool pushed;
};

struct flags {
	int32_t step;
	enum operation operation;
	struct value left, right;
	uint8_t size;
};

struct machine {
	struct value registers[CPU_REGISTER_COUNT];
	struct flags flags;
	struct slot slots[SLOTS_MAX];
	size_t slot_count;
	int64_t lowest_shared; /* callees may know the addresses of the variables from here up */
	bool from_entry;
};

void machine_start(struct machine *machine, bool from_entry);
void machine_run(struct machine *machine, const struct effects *effects, int32_t step);
/* A whole call, up to its return. `callee` may be NULL. */
void machine_call(struct machine *machine, const struct symbol *caller, const struct symbol *callee, int32_t step);
/* Learns what it can from the way that a conditional jump went. */
void machine_branch(struct machine *machine, enum condition condition, bool taken);
/* Makes every copy of `value` hold `number`, beyond doubt. */
void machine_assume(struct machine *machine, const struct value *value, uint64_t number);

struct value machine_read(const struct machine *machine, const struct effect_operand *operand, int32_t step);
enum outcome machine_outcome(const struct machine *machine, enum condition condition);
/* Equal for machines that know the same numbers in the same places. */
uint64_t machine_hash(const struct machine *machine);

static inline bool compares_with_zero(const struct flags *flags)
{
	return flags->operation == OPERATION_COMPARE && flags->right.known && !flags->right.number;
}

static inline bool same_value(const struct value *a, const struct value *b)
{
	return a->origin == b->origin && a->step == b->step && a->home == b->home && !a->altered && !b->altered;
}
