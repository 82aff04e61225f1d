/* What one function itself ran in one call, replayed. Each of its calls is a single step. */
#pragma once

#include "analyze/path/executed.h"
#include "analyze/why/machine.h"

/* Executed instructions, from `begin` up to but without `end`. */
struct span {
	const struct executed *begin, *end;
};

enum move {
	MOVE_PLAIN,
	MOVE_CONDITIONAL, /* a conditional jump within the function */
	MOVE_SWITCH,	  /* an indirect jump within the function */
	MOVE_CALL,	  /* or a tail jump */
	MOVE_RETURN,
};

struct frame_step {
	const struct executed *executed; /* NULL for a call that was not seen */
	struct instruction instruction;
	struct effects effects;
	enum move move;
	bool taken;
	const struct symbol *callee; /* NULL if unknown */
	struct span inside;	     /* of a call; empty unless it was observed up to its return */
	size_t state;		     /* see frame_state() */
};

struct replayed_frame {
	const struct symbol *function;
	vec(struct frame_step) steps; /* since the last gap */
	vec(struct machine) states;
	struct machine last;
	bool after_gap; /* else it starts where the span does */
};

/* The span ends with the function's return or tail jump. False if it does not. Free the frame either way. */
must_check bool frame_replay(struct catalog *catalog, struct span span, struct replayed_frame *frame);
/* The same for the call that the last instruction of a span lies in, up to that instruction. */
void frame_replay_part(struct catalog *catalog, struct span span, struct replayed_frame *frame);
/* The machine before a step that jumps on a condition, calls, or reads the flags. */
const struct machine *frame_state(const struct replayed_frame *frame, int32_t step);
void frame_free(struct replayed_frame *frame);

/* Where a conditional jump did not go. */
static inline uint64_t other_address(const struct frame_step *step)
{
	return step->taken ? instruction_end(&step->instruction) : step->instruction.target;
}
