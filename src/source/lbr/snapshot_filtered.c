/*
 * Windows that the hardware filtered. Their steps do not lead from one to the next, so the tracer's are known only
 * by the code that they are in, and whatever is in doubt is left out.
 */
#include "source/lbr/snapshot_window.h"

static bool touches_tracer(const struct step *step)
{
	return site_in_tracer(&step->from) || site_in_tracer(&step->to);
}

static bool touches_function(const struct window *window, const struct step *step)
{
	return same_function(step->from.symbol, window->function) || same_function(step->to.symbol, window->function);
}

static bool is_own_return(const struct window *window, const struct step *step)
{
	return window->at_exit && step->kind == BRANCH_RETURN && same_function(step->from.symbol, window->function) &&
	       site_in_hook(&step->to);
}

/* Takes the innermost run of the tracer's steps off the end, with those of the driver that follow it. */
static void remove_newest_hook(struct window *window)
{
	int end = window->count;

	for (int i = end - 1; i >= 0 && !touches_function(window, &window->steps[i]); i--) {
		const struct step *step = &window->steps[i];

		if (touches_tracer(step) || site_serves_hooks(&step->from))
			end = i;
		else if (!window->at_exit && end < window->count)
			break;
	}
	while (end > 0 && touches_tracer(&window->steps[end - 1]) && !is_own_return(window, &window->steps[end - 1]))
		end--;
	window->count = end;
}

/* With calls recorded, the call into the function is just before that of its entry hook, or the hook's own calls. */
static int find_call_before_hook(const struct window *window, int index)
{
	for (; index > 0; index--) {
		const struct step *step = &window->steps[index];

		if (step->from.symbol == window->function && step_calls_entry_hook(step))
			return step_enters(step - 1, window->function) ? index - 1 : -1;
		if (step->from.role == CODE_TRAMPOLINE && step_is_call(step) && !site_in_hook(&step[-1].from) &&
		    step_enters(step - 1, window->function))
			return index - 1;
		if (same_function(step->from.symbol, window->function))
			break;
	}
	return -1;
}

/* Without calls and returns, one hook looks like another, so an earlier call may end at any of them. */
static void remove_older_steps(struct window *window)
{
	int first = window->count, call;

	while (first > 0 && (!touches_tracer(&window->steps[first - 1]) ||
			     (first == window->count && is_own_return(window, &window->steps[first - 1]))))
		first--;
	call = window->at_exit ? find_call_before_hook(window, first - 1) : -1;
	while (first < window->count && (window->at_exit ? !touches_function(window, &window->steps[first])
							 : site_serves_hooks(&window->steps[first].from)))
		first++;
	window_remove(window, call + 1, first);
	window_remove(window, 0, MAX(call, 0));
	if (call < 0 && window->count)
		window->steps[0].after_gap = true;
}

/* A retpoline ends in a return, which is none of the program's. */
static void remove_thunk_remains(struct window *window)
{
	for (int i = window->count - 1; i >= 0; i--) {
		const struct step *step = &window->steps[i];

		if (site_in_thunk(&step->from) &&
		    (step->kind != BRANCH_RETURN || site_in_thunk(&step->to) || site_is_start(&step->to)) &&
		    step->to.role != CODE_RETURN_HOOK)
			window_remove(window, i, i + 1);
	}
}

/* Keeps the chain of functions that the steps went through; a step in one of them is back at its depth. */
static void estimate_depths(struct window *window)
{
	const struct symbol *chain[SNAPSHOT_MAX + 1] = { window->function };
	int top = 0;

	for (int i = 0; i < window->count; i++) {
		struct step *step = &window->steps[i];
		int depth = top;

		if (!window->at_exit || (!i && step_enters(step, window->function))) {
			step->depth = -1;
			continue;
		}
		while (depth >= 0 && !same_function(chain[depth], step->from.symbol))
			depth--;
		if (depth < 0) {
			depth = i && step_is_call(step - 1) ? top + 1 : MAX(top, 1);
			chain[depth] = step->from.symbol;
		}
		top = step->depth = depth;
	}
}

void window_trim_filtered(struct window *window)
{
	remove_thunk_remains(window);
	remove_newest_hook(window);
	remove_older_steps(window);
	estimate_depths(window);
}

static bool leads_to(const struct window *window, const struct step *call, const struct step *next)
{
	if (site_in_thunk(&call->to) || same_function(call->to.symbol, next->from.symbol))
		return true;
	return call->to.symbol && next->from.symbol &&
	       has_tail_jump(window->catalog, call->to.symbol, next->from.symbol);
}

/* A jump to the hook leaves nothing on the call stack, so the trampoline's call follows the one into the function. */
static bool follows_jump_to_hook(const struct window *window, int index)
{
	const struct step *step = &window->steps[index];
	const struct site *called;

	if (!index || step->from.role != CODE_TRAMPOLINE || step->to.role != CODE_OWN_PROGRAM)
		return false;
	called = &step[-1].to;
	if (site_in_thunk(called))
		return true;
	return !site_in_hook(called) && may_end_in(window->catalog, called->symbol, window->function);
}

static bool starts_own_hook(const struct window *window, int index)
{
	const struct step *step = &window->steps[index];

	return step->from.role == CODE_RETURN_HOOK ||
	       (step->from.symbol == window->function && step_calls_entry_hook(step)) ||
	       follows_jump_to_hook(window, index);
}

/* The ring holds the calls that have not returned. A kretprobe fires after the function's own has. */
const char *window_trim_call_stack(struct window *window)
{
	int end = window->count - 1, first;

	while (end >= 0 && !starts_own_hook(window, end))
		end--;
	if (end < 0)
		return FLAW_NOT_RECORDED;
	window->count = end;
	while (--end >= 0)
		if (site_in_hook(&window->steps[end].from) || site_in_hook(&window->steps[end].to))
			window_remove(window, end, end + 1);
	first = MAX(window->count - 1, 0);
	while (first > 0 && leads_to(window, &window->steps[first - 1], &window->steps[first]))
		first--;
	window_remove(window, 0, first);
	for (int i = 0; i < window->count; i++)
		window->steps[i].depth = i - window->count;
	return NULL;
}
