/* Reads a snapshot: what is valid in it, and what kind each branch is. */
#include "source/lbr/snapshot_window.h"

#include <string.h>

#include "analyze/path/entry.h"

/* No jump inside a trampoline goes further. */
#define TRAMPOLINE_REACH 1024

void window_remove(struct window *window, int first, int end)
{
	memmove(&window->steps[first], &window->steps[end], (window->count - end) * sizeof(struct step));
	window->count -= end - first;
}

/* The code of a hook may be unreadable, but it has few shapes. */
static enum branch_kind kind_in_hook(const struct step *step)
{
	uint64_t distance = MAX(step->from.address, step->to.address) - MIN(step->from.address, step->to.address);

	if (site_is_start(&step->to))
		return step->to.role == CODE_RETURN_THUNK ? BRANCH_REL_JMP : BRANCH_REL_CALL;
	return step->from.symbol == step->to.symbol && distance < TRAMPOLINE_REACH ? BRANCH_JCC : BRANCH_RETURN;
}

static enum branch_kind kind_from_code(struct catalog *catalog, const struct step *step)
{
	struct instruction instruction;

	/* An interrupt is recorded as coming from the instruction that it put off, which may be a branch itself. */
	if (step->to.role == CODE_INTERRUPT_ENTRY && step->from.symbol != step->to.symbol)
		return BRANCH_FAR;
	if (site_decode(catalog, &step->from, &instruction))
		return branch_kind_of_flow(instruction.flow);
	return site_in_hook(&step->from) ? kind_in_hook(step) : BRANCH_UNKNOWN;
}

struct step step_from_entry(struct catalog *catalog, const struct perf_branch_entry *entry)
{
	struct step step = {
		.from = site_at(catalog, entry->from),
		.to = site_at(catalog, entry->to),
		.kind = branch_kind_of_type(entry->type),
		.prediction = entry_prediction(entry),
		.cycles = entry->cycles,
	};

	if (step.kind == BRANCH_UNKNOWN)
		step.kind = kind_from_code(catalog, &step);
	if (!step.to.symbol && step.from.symbol && step.kind != BRANCH_JCC)
		step.to = site_entered_at(catalog, entry->to);
	return step;
}

/* A driver that drops entries leaves copies of the oldest behind. A tight loop looks the same, and loses turns. */
size_t without_repeats(const struct perf_branch_entry *entries, size_t count)
{
	while (count > 1 && !memcmp(&entries[count - 1], &entries[count - 2], sizeof(*entries)))
		count--;
	return count;
}

/* Stops at padding, user space, a context switch, or an entry that cannot have led to the next. */
static void read_valid_steps(struct window *window, const struct event *event)
{
	size_t count = without_repeats(event->snapshot, MIN(event->snapshot_count, SNAPSHOT_MAX));
	int oldest = SNAPSHOT_MAX;

	for (size_t i = 0; i < count; i++) {
		const struct perf_branch_entry *entry = &event->snapshot[i];
		struct step step;

		if (entry->spec == PERF_BR_SPEC_WRONG_PATH)
			continue;
		if (!in_kernel(entry->from) || !in_kernel(entry->to))
			break;
		step = step_from_entry(window->catalog, entry);
		if (step.from.role == CODE_TASK_SWITCH)
			break;
		if (window->unbroken && oldest < SNAPSHOT_MAX &&
		    !runs_straight(window->catalog, &step.to, &window->steps[oldest].from))
			break;
		window->steps[--oldest] = step;
	}
	window->count = SNAPSHOT_MAX;
	window_remove(window, 0, oldest);
}

/* Leaves what the interrupted code did. A handler that resumes it elsewhere, as for a fault, stays as one branch. */
static void remove_interrupts(struct window *window)
{
	for (int last = 0; last < window->count; last++) {
		const struct step *resume = &window->steps[last];
		int first = last - 1;

		if (resume->kind != BRANCH_FAR || resume->to.role == CODE_INTERRUPT_ENTRY)
			continue;
		while (first >= 0 && (window->steps[first].kind != BRANCH_FAR ||
				      window->steps[first].to.role != CODE_INTERRUPT_ENTRY))
			first--;
		if (first >= 0 && window->steps[first].from.address != resume->to.address)
			window->steps[first++].to = resume->to;
		first = MAX(first, 0);
		window_remove(window, first, last + 1);
		last = first - 1;
	}
}

/* The ITS mitigation allocates thunks that have no symbol. Unlike a trampoline, they begin with their jump. */
static void find_nameless_thunks(struct window *window)
{
	for (int i = 1; i < window->count; i++) {
		struct step *into = &window->steps[i - 1], *out = &window->steps[i];

		if (!into->to.symbol && into->to.address == out->from.address && into->kind != BRANCH_RETURN &&
		    !step_leaves_entry_hook(into) && (into->from.symbol || step_is_call(into)))
			into->to.role = out->from.role = CODE_INDIRECT_THUNK;
	}
}

static enum branch_kind kind_through_thunk(const struct step *step)
{
	if (step->to.role == CODE_RETURN_THUNK)
		return BRANCH_RETURN;
	return step_is_call(step) ? BRANCH_IND_CALL : BRANCH_IND_JMP;
}

static bool continues_thunk(const struct window *window, const struct step *step, const struct step *next)
{
	if (!site_in_thunk(&step->to) || !site_in_thunk(&next->from))
		return false;
	/* Under a filter, the way out of the thunk may be missing, and `next` belong to a later one. */
	return window->unbroken || site_in_thunk(&next->to) ||
	       site_is_start(&next->to) != (step->kind == BRANCH_RETURN);
}

/* An end that is still in a thunk afterwards was not recorded. */
static void fold_thunks(struct window *window)
{
	find_nameless_thunks(window);
	for (int i = 0; i < window->count; i++) {
		struct step *step = &window->steps[i];

		if (site_in_thunk(&step->to) && step->kind != BRANCH_FAR)
			step->kind = kind_through_thunk(step);
		while (i + 1 < window->count && continues_thunk(window, step, step + 1)) {
			step->to = step[1].to;
			step->cycles += step[1].cycles;
			step->prediction = MAX(step->prediction, step[1].prediction);
			window_remove(window, i + 1, i + 2);
		}
	}
	if (window->unbroken && window->count && site_in_thunk(&window->steps[0].from))
		window_remove(window, 0, 1);
}

void window_read(struct window *window, const struct event *event)
{
	read_valid_steps(window, event);
	remove_interrupts(window);
	fold_thunks(window);
}
