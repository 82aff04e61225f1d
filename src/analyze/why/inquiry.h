/* What the explanations of a result (why.c) and of a drop or an exception (ending.c) share. */
#pragma once

#include "analyze/why/doom.h"
#include "analyze/why/why.h"

#define NESTING_MAX 32

/* The question for one function. */
struct inquiry {
	struct catalog *catalog;
	const struct path *path;
	const executed_vec *instructions;
	struct why *why;
	int nesting;
	const struct inquiry *outer;
	struct result result;
	struct replayed_frame frame;
	bool explains_drop;
	uint8_t returned_argument; /* set if it merely returned what it was given there */
};

static inline const struct frame_step *step_at(const struct inquiry *inquiry, int32_t index)
{
	return &inquiry->frame.steps.items[index];
}

static inline void doubt(struct why *why, enum why_note note)
{
	why->certain = false;
	why->note = note;
}

struct why_step *add_statement(struct inquiry *inquiry, int32_t index);
/* Says how to see inside the callee of the last step, or why there is no way. */
void point_inside(const struct inquiry *inquiry, const struct symbol *callee);
/* An obstacle is about the callee of the last step, and goes with it. */
void drop_steps(struct why *why, const struct why *kept);
/* `made` is the step that made the result. */
void explain_choice(struct inquiry *inquiry, const struct choice *choice, int32_t made);
/* The call itself, without what a window shows of its caller. */
struct span traced_call(const executed_vec *instructions);
void rebuild_answer(struct catalog *catalog, const struct event *event, const executed_vec *instructions,
		    struct why *why);
void why_clear(struct why *why);
struct why_step condition_at(const struct inquiry *inquiry, int32_t index);

/* False if the span does not show that point. */
bool explain_drop(struct inquiry *inquiry, struct span span, struct drop_point point);
/* The span ends with the call that an exception came out of, or inside it. False if nothing could have avoided that. */
bool explain_throw(struct inquiry *inquiry, struct span span);
