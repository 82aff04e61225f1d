#include "source/lbr/snapshot.h"

#include "base/text.h"
#include "source/lbr/rebuild.h"

#define FLAW_BEFORE_CALL "the branches that led to the call"
#define FLAW_BEFORE_HIT "the branches that led to the tracepoint"
#define FLAW_FILTERED_HIT "under a branch filter, the way to a tracepoint cannot be told from the tracer's"
#define FLAW_CALL_STACK "only the calls that have not returned are shown"

static const struct symbol *traced_function(struct catalog *catalog, const struct event *event)
{
	if (event->probe->address)
		return catalog_symbol(catalog, event->probe->address);
	for (size_t i = 0; i < event->snapshot_count && event->snapshot[i].from; i++) {
		const struct symbol *symbol = catalog_symbol(catalog, event->snapshot[i].from);

		if (symbol && text_equal(symbol->name, event->probe->name))
			return symbol;
	}
	return NULL;
}

/* The depth of a step's source, given that of its target. */
static int depth_before(const struct step *step, int depth)
{
	return depth + (step->kind == BRANCH_RETURN) - step_is_call(step);
}

/* It could be a call, a return or neither, so no depth is known beyond it. */
static bool hides_depth(const struct step *step)
{
	return step->kind == BRANCH_UNKNOWN && !same_function(step->from.symbol, step->to.symbol);
}

/* Walks back from the return to the call or tail jump that entered the function, and drops what is older. */
static const char *keep_the_call(struct window *window)
{
	int depth = 0, first = window->count - 1;

	/* A ring that has stopped can still hold the exit of another traced function. */
	if (!may_end_in(window->catalog, window->function, window->steps[first].from.symbol)) {
		window->count = 0;
		return FLAW_NOT_RECORDED;
	}
	for (; first > 0; first--) {
		struct step *step = &window->steps[first - 1];

		if (!depth && step_enters(step, window->function)) {
			step->depth = -1;
			window_remove(window, 0, first - 1);
			return NULL;
		}
		if (hides_depth(step))
			break;
		depth = step->depth = depth_before(step, depth);
		if (depth < 0) {
			window->count = 0;
			return FLAW_NOT_RECORDED;
		}
	}
	if (!first && !depth && window->starts_after_entry)
		return NULL;
	window_remove(window, 0, first);
	window->steps[0].after_gap = true;
	return FLAW_STARTS_INSIDE;
}

static const char *keep_the_approach(struct window *window)
{
	int first = window->count - 1;

	if (first < 0)
		return FLAW_ONLY_TRACER;
	window->steps[first].depth = window->at_hit ? depth_before(&window->steps[first], 0) : -1;
	for (; first > 0 && !hides_depth(&window->steps[first - 1]); first--)
		window->steps[first - 1].depth = depth_before(&window->steps[first - 1], window->steps[first].depth);
	window_remove(window, 0, first);
	return window->at_hit ? FLAW_BEFORE_HIT : FLAW_BEFORE_CALL;
}

/* Leaves the steps of the path in the window. Returns NULL if it is complete. */
static const char *trim(struct window *window, const struct branch_filter *recorded)
{
	const char *failure = NULL, *flaw = NULL;

	if (window->at_hit && !window->unbroken) {
		failure = FLAW_FILTERED_HIT;
	} else if (recorded->call_stack) {
		failure = window_trim_call_stack(window);
		flaw = FLAW_CALL_STACK;
	} else if (!window->unbroken) {
		window_trim_filtered(window);
		flaw = FLAW_FILTERED;
	} else {
		failure = window_remove_hooks(window);
		if (!failure)
			flaw = window->at_exit ? keep_the_call(window) : keep_the_approach(window);
	}
	if (failure)
		window->count = 0;
	return failure ? failure : flaw;
}

/* A hook hides where the function returns to, and a thunk may hide either end. */
static struct branch branch_from_step(const struct step *step, uint64_t caller)
{
	struct branch branch = {
		.from = site_in_thunk(&step->from) ? 0 : step->from.address,
		.to = site_in_thunk(&step->to) ? 0 : step->to.address,
		.kind = step->kind,
		.prediction = step->prediction,
		.cycles = step->cycles,
		.depth = step->depth,
		.after_gap = step->after_gap,
	};

	if (step->kind == BRANCH_RETURN && site_in_hook(&step->to)) {
		branch.to = caller;
		/* A return hook always misleads the predictor. */
		if (step->to.role == CODE_RETURN_HOOK)
			branch.prediction = PREDICTION_UNKNOWN;
	}
	return branch;
}

static uint64_t real_caller(struct catalog *catalog, const struct event *event)
{
	struct site caller;

	if (!event->call->caller)
		return 0;
	caller = site_at(catalog, event->call->caller);
	return site_in_hook(&caller) ? 0 : caller.address;
}

/* What a dropped branch knew of gaps and cycles passes to the next that is kept. */
static void copy_wanted(const struct window *window, uint32_t kinds, uint64_t caller, struct path *path)
{
	uint32_t cycles = 0;
	bool gap = false;

	for (int i = 0; i < window->count; i++) {
		struct branch branch = branch_from_step(&window->steps[i], caller);

		gap = branch.after_gap = gap || branch.after_gap;
		cycles = branch.cycles = branch.cycles ? cycles + branch.cycles : 0;
		if (kinds != BRANCH_ALL && !(kinds & BRANCH_BIT(branch.kind)))
			continue;
		vec_push(&path->branches, branch);
		gap = false;
		cycles = 0;
	}
	path->ends_in_gap = gap;
}

static void rebuild(struct catalog *catalog, const struct event *event, const struct symbol *function,
		    struct path *path)
{
	uint64_t caller = real_caller(catalog, event);
	struct branch *last;

	path->flaw = rebuild_path(catalog, event, function, path);
	path->complete = !path->flaw;
	last = path->branches.count && !path->ends_in_gap ? vec_last(&path->branches) : NULL;
	if (last)
		*(last->opaque ? &last->comes_back_to : &last->to) = caller;
	path_add_call_in(catalog, path, caller);
	if (path->branches.count && path->branches.items[0].depth < 0)
		path->branches.items[0].rebuilt = true;
}

void path_from_snapshot(struct catalog *catalog, const struct event *event, struct path *path)
{
	const struct session *session = catalog_session(catalog);
	const struct branch_filter *recorded = &session->lbr.recorded;
	uint32_t kinds = session->filter.call_stack ? BRANCH_ALL : session->filter.kinds;
	struct window window = {
		.catalog = catalog,
		.at_exit = event->call->phase == PHASE_EXIT,
		.at_hit = event->call->phase == PHASE_HIT,
		.unbroken = !recorded->call_stack && (recorded->kinds & BRANCH_NEAR) == BRANCH_NEAR,
	};
	uint64_t caller;

	path->source = SOURCE_LBR;
	path->complete = path->ends_in_gap = false;
	path->branches.count = path->start = 0;
	if (event->call->flags & CALL_SNAPSHOT_OVERWRITTEN) {
		path->flaw = "another hook interrupted this one and overwrote its snapshot";
		return;
	}
	window.function = window.at_hit ? NULL : traced_function(catalog, event);
	if (!window.function && !window.at_hit) {
		path->flaw = "the address of the function is unknown";
		return;
	}
	if (lbr_is_rebuilt(session->filter, *recorded) && window.at_exit) {
		rebuild(catalog, event, window.function, path);
		return;
	}
	window_read(&window, event);
	path->flaw = trim(&window, recorded);
	if (!path->flaw && kinds != BRANCH_ALL)
		path->flaw = FLAW_FILTERED;
	path->complete = !path->flaw;
	if (path->complete && window.count && window.steps[0].depth >= 0)
		path->start = window.function->start;
	caller = real_caller(catalog, event);
	copy_wanted(&window, kinds, caller, path);
	/* A hook on the entry would otherwise cost the path its first branch. */
	path_add_call_in(catalog, path, caller);
}
