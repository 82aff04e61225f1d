/*
 * Takes the hooks out of a window in which every branch was recorded. A hooked function F runs like this:
 *
 *   entry   caller -> F, F -> trampoline, ..., trampoline -> F+5     (a call for fexit, else a return)
 *           (F -> trampoline is a call or, for fexit on newer kernels, a jump)
 *   exit    F's return -> trampoline or return hook, ..., hook -> caller
 *
 * The work goes from the newest step to the oldest, since the window can start anywhere inside a hook.
 */
#include "base/text.h"
#include "source/lbr/snapshot_window.h"

#define NONE (-1)

/* The call that the return at `index` comes back from. */
static int find_matching_call(const struct window *window, int index)
{
	uint64_t after = window->steps[index].to.address;

	while (--index >= 0)
		if (after - window->steps[index].from.address - 1 < arch.call_size_max)
			return index;
	return NONE;
}

/* Tells a helper's return to a trampoline from the hooked function's, when the call is older than the window. */
static bool is_helper_return(const struct window *window, int index)
{
	const struct step *steps = window->steps;
	const struct symbol *next = index + 1 < window->count ? steps[index + 1].to.symbol : NULL;

	/* The trampoline calls this after each program. */
	if (next && starts_with(next->name, "__bpf_prog_exit"))
		return true;
	if (steps[index].from.role == CODE_HOOK_HELPER && !same_function(steps[index].from.symbol, window->function))
		return true;
	if (!site_serves_hooks(&steps[index].from))
		return false;
	/* Helpers and hooked functions both end in tail jumps to these. */
	for (int i = index; i >= 0; i--)
		if (!site_serves_hooks(&steps[i].from) || same_function(steps[i].from.symbol, window->function))
			return steps[i].from.role == CODE_HOOK_HELPER;
	return true;
}

/* The return that entered the exit hook in which the step at `index` starts. */
static int find_hooked_return(const struct window *window, int index)
{
	while (--index >= 0) {
		const struct step *step = &window->steps[index];
		int call;

		if (step->kind != BRANCH_RETURN && step->kind != BRANCH_UNKNOWN)
			continue;
		if (step->to.role == CODE_RETURN_HOOK && site_is_start(&step->to) && !site_in_hook(&step->from))
			return index;
		if (step->to.role != CODE_TRAMPOLINE)
			continue;
		call = find_matching_call(window, index);
		if (call == NONE && is_helper_return(window, index))
			return NONE;
		if (call != NONE && !step_leaves_entry_hook(&window->steps[call]))
			index = call;
		else if (!site_in_hook(&step->from)) /* else one hook returns into another */
			return index;
	}
	return NONE;
}

/* The call of an entry hook by `function` that is newest before `index`. */
static int find_hook_call(const struct window *window, int index, const struct symbol *function)
{
	while (--index >= 0)
		if (window->steps[index].from.symbol == function && step_calls_entry_hook(&window->steps[index]))
			return index;
	return NONE;
}

/* The call of a tracepoint's handlers that is newest before `index`. Its source becomes the window's function. */
static int find_tracepoint_call(struct window *window, int index)
{
	while (--index >= 0) {
		const struct step *step = &window->steps[index];

		if (step->to.role == CODE_TRACEPOINT_HANDLER && site_is_start(&step->to) &&
		    !site_in_tracer(&step->from)) {
			window->function = step->from.symbol;
			return index;
		}
	}
	return NONE;
}

/* Removes the hook that took the snapshot. At an exit, the function's return stays. */
static const char *remove_own_hook(struct window *window)
{
	int last = window->count - 1, first;

	while (last >= 0 && !site_in_hook(&window->steps[last].from))
		last--;
	/* The newest that a hook did must be to ask for the snapshot, or the ring stopped at some earlier time. */
	if (last < 0 || window->steps[last].kind == BRANCH_RETURN || step_leaves_entry_hook(&window->steps[last]))
		return FLAW_NOT_RECORDED;
	if (window->at_hit)
		first = find_tracepoint_call(window, last);
	else if (window->at_exit)
		first = find_hooked_return(window, last);
	else
		first = find_hook_call(window, last, window->function);
	if (first == NONE)
		return FLAW_ONLY_TRACER;
	window->count = first;
	if (window->at_exit)
		window->steps[window->count++].kind = BRANCH_RETURN;
	return NULL;
}

/* Each of these removes the hook that the step at `last` leaves, and returns how many steps come before it. */
static int remove_entry_hook(struct window *window, int last)
{
	const struct symbol *function = window->steps[last].to.symbol;
	int first = MAX(find_hook_call(window, last, function), 0);

	window->starts_after_entry = !first && function == window->function;
	window_remove(window, first, last + 1);
	return first;
}

static int remove_exit_hook(struct window *window, int last)
{
	int first = window->steps[last].kind == BRANCH_RETURN ? find_hooked_return(window, last) : NONE;

	if (first != NONE) {
		window->steps[first].to = window->steps[last].to;
		window->steps[first].kind = BRANCH_RETURN;
	}
	window_remove(window, first + 1, last + 1);
	return first + 1;
}

const char *window_remove_hooks(struct window *window)
{
	const char *flaw = remove_own_hook(window);

	for (int left = window->count; !flaw && left > 0;) {
		const struct step *step = &window->steps[--left];

		if (!site_in_hook(&step->from))
			continue;
		if (step_enters(step, window->function)) {
			/* Generated code is the real caller, as for struct_ops. What led there cannot be told apart. */
			window_remove(window, 0, left);
			break;
		}
		left = step_leaves_entry_hook(step) ? remove_entry_hook(window, left) : remove_exit_hook(window, left);
	}
	return flaw;
}
