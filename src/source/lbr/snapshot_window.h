/* A snapshot on its way to being a path. */
#pragma once

#include "analyze/path/path.h"
#include "analyze/path/site.h"
#include "event/event.h"

struct step {
	struct site from, to;
	enum branch_kind kind;
	enum prediction prediction;
	uint32_t cycles;
	int depth;
	bool after_gap;
};

struct window {
	struct catalog *catalog;
	const struct symbol *function; /* the traced one */
	bool at_exit;
	bool at_hit;		 /* of a tracepoint, whose function is known only once the hooks are removed */
	bool unbroken;		 /* every kind was recorded, so each step leads to the next */
	bool starts_after_entry; /* just before the oldest step, the traced function left its entry hook */
	int count;
	struct step steps[SNAPSHOT_MAX]; /* oldest first */
};

#define FLAW_STARTS_INSIDE "the window starts inside the call"
/* Why a window gives no path. */
#define FLAW_NOT_RECORDED "the LBR did not record this call"
#define FLAW_ONLY_TRACER "the tracer's own branches fill the window"

static inline bool step_is_call(const struct step *step)
{
	return branch_kind_is_call(step->kind);
}

static inline bool step_calls_entry_hook(const struct step *step)
{
	return site_is_hook_call(&step->from) && site_in_hook(&step->to) && step->kind != BRANCH_RETURN;
}

static inline bool step_leaves_entry_hook(const struct step *step)
{
	return site_in_hook(&step->from) && site_follows_hook_call(&step->to);
}

static inline bool step_enters(const struct step *step, const struct symbol *function)
{
	return step->to.address == function->start;
}

static inline bool in_kernel(uint64_t address)
{
	return address >> 63;
}

struct step step_from_entry(struct catalog *catalog, const struct perf_branch_entry *entry);
/* How many entries are left without the copies of the oldest. */
size_t without_repeats(const struct perf_branch_entry *entries, size_t count);

/* Fills the window with what is valid in the snapshot, with thunks folded and interrupts taken out. */
void window_read(struct window *window, const struct event *event);
/* Removes the steps from `first` up to, but without, `end`. */
void window_remove(struct window *window, int first, int end);

/* Each of these removes the tracer's steps from one sort of window. A result is why no path can be had. */
const char *window_remove_hooks(struct window *window);
void window_trim_filtered(struct window *window);
const char *window_trim_call_stack(struct window *window);
