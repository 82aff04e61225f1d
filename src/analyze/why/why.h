/* Finds the condition that decided what a call returned, and where to look next if the path does not show it. */
#pragma once

#include "analyze/condition/condition.h"
#include "analyze/why/explore.h"
#include "analyze/why/stock.h"
#include "event/event.h"

/* What qualifies an answer, or why there is none. why_note_text() has a sentence for each. */
enum why_note {
	NOTE_NONE,
	NOTE_NO_RESULT,
	NOTE_NO_PATH,
	NOTE_FILTERED,
	NOTE_NO_CODE,
	NOTE_FLAWED_PATH,
	NOTE_GAP,
	NOTE_SHORT_WINDOW,
	NOTE_SHORT_WINDOW_TRY_PROBES,
	NOTE_TOO_DEEP,
	NOTE_UNPROBED,
	NOTE_UNPROBED_TRY_LBR,
	NOTE_BRANCHLESS,
	NOTE_BRANCHLESS_AFTER_BRANCH,
	NOTE_BRANCHLESS_UNKNOWN_CHOICE,
	NOTE_MERGED,
	NOTE_JUMP_TABLE,
	NOTE_OTHER_SIDE_UNKNOWN,
	NOTE_PATCHED_CONDITION,
	NOTE_CHANGED_UNSEEN,
	NOTE_UNCONDITIONAL,
	NOTE_UNKNOWN_CALLEE,
	NOTE_THROUGH_CALLEE,
	NOTE_ARGUMENT,
	NOTE_STORED_BY_CALLEE,
	NOTE_LOADED,
	NOTE_COMPUTED,
	NOTE_DIFFERS,
	NOTE_FAILS_EITHER_WAY,
	NOTE_SEVERAL_NEEDED,
	NOTE_REORDERED_SWITCH,
	NOTE_LOOP_END,
	NOTE_FURTHEST_TURN,
	NOTE_IN_LOOP,
	NOTE_SHARED_END,
	NOTE_DROPPED_TEST,
	NOTE_BREAKPOINTS_ELSEWHERE,
	NOTE_BORROWED_LINE,
	NOTE_ALWAYS_DROPS,
	NOTE_ALWAYS_THROWS,
	NOTE_THROWN_FROM_CALL,
	/* Of causes. */
	NOTE_TAKES_NO_PROBES,
	NOTE_NOT_REPEATED,
	NOTE_NOT_SEEN_AGAIN,
	NOTE_OUT_OF_RUNS,
	NOTE_UNPROVED_CHAIN,
	NOTE_OTHER_ARGUMENTS,
	NOTE_NO_MORE_PACKETS,
	NOTE_PARTS_ROUGHLY,
	NOTE_ONE_SLOW_CALL,
	NOTE_WAYS_REJOIN,
};

/* A place in one function on the way from the traced one to the answer. */
struct why_step {
	struct place place; /* its source is the chosen line, which may be a call site around inlined code */
	bool is_condition;
	bool is_jump, taken;
	const struct symbol *call; /* the function whose result is tested or passed on here */
	bool finds_null;	   /* the test shows that it returned a null pointer */
	size_t tested_at; /* 1 + the position among the path's instructions of the one that acted on the flags; or 0 */
	enum outcome outcome;
};

typedef vec(struct why_step) why_step_vec;

/* Why the callee of the answer cannot be observed; zeroed if nothing is known to stand in the way. */
struct why_obstacle {
	const char *refusal; /* as catalog_refusal() gives it */
	bool probes_saw_nothing;
};

/* Start with a zeroed one and reuse it. What it points to lives as long as the catalog. */
struct why {
	why_step_vec steps;	 /* outermost first, the answer last; empty if there is none */
	why_step_vec also;	 /* further conditions that were all needed, the most telling first */
	why_step_vec within;	 /* of a cause: the tests of callees that the answer is inside, from there outwards */
	why_step_vec candidates; /* see why_candidates(); or the conditions that were merged into the answer */
	struct why_meaning meaning;	    /* of the stock check that failed at the answer */
	struct rebuilt_condition condition; /* of the answer */
	bool certain;
	enum why_note note;	     /* without steps, why there are none */
	const char *flaw;	     /* the path's, for NOTE_FLAWED_PATH */
	const struct symbol *follow; /* the function to observe for a deeper answer, or NULL */
	struct why_obstacle obstacle;
	const struct symbol *watched; /* by breakpoints during the call, or NULL */
	u64_vec suspects;	      /* there: the instruction that decided, or else all that may have */
};

/* For an exit. `path` is NULL if the event has none; `instructions` are those of the path. */
void why_find(struct catalog *catalog, const struct event *event, const struct path *path,
	      const executed_vec *instructions, struct why *why);
/* The same for a packet that the call dropped. False if the path does not show that point. */
struct drop_point;
must_check bool why_find_drop(struct catalog *catalog, const struct event *event, const struct path *path,
			      const executed_vec *instructions, const struct drop_point *point, struct why *why);
/* Makes the conditional jump at a position of the instructions the answer. */
void why_at_jump(struct catalog *catalog, const struct event *event, const executed_vec *instructions, size_t position,
		 struct why *why);
/* What the event returned; its size is 0 if nothing. */
struct result result_of(const struct probe *probe, const uint8_t *payload);
/* An error as the int that code makes it from; any other result as it is. */
struct result result_as_made(struct result result);
/* `to` is zeroed or in use, and shares no memory with `from` afterwards. */
void why_copy(struct why *to, const struct why *from);

static inline void why_free(struct why *why)
{
	vec_free(&why->steps);
	vec_free(&why->also);
	vec_free(&why->within);
	vec_free(&why->candidates);
	vec_free(&why->suspects);
}
