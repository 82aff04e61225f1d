/* Walks each call through its graph, and lets the hits decide at the forks. What they do not decide is a gap. */
#include "source/soft/replay.h"

#include <string.h>

#include "analyze/path/site.h"
#include "arch/arch.h"
#include "event/function.h"
#include "source/soft/unknown_stretch.h"

#define CALL_DEPTH_MAX 512
/* Older branches of a call are dropped, unless the session keeps every one. */
#define BRANCHES_MAX 16384
#define FLAW_ONLY_NEWEST "only the newest branches are kept"

/* Per hit. The items of a call are its own hits and the entries of the probed calls inside it, in order. */
struct link {
	size_t next_item;
	/* For an entry: */
	size_t first_item, last_item;
	size_t replaced_by; /* the next call at the same place on the stack, which may be a tail call */
	bool shown, open_at_end;
};

struct replay {
	struct catalog *catalog;
	struct hit_span span;
	struct link *links;
	struct path *path;
	struct outlook outlook;
	bool gap, breakpoints_moved;

	/* Of a call that an exception has left. */
	bool threw, has_ended;
	size_t confirmed; /* the branches up to the latest hit, in any call */
};

/* One call while it is walked. */
struct walk {
	size_t entry;
	const struct graph *graph;
	uint64_t returns_to;
	int depth, nesting;
	size_t item;		       /* the first that has not been used */
	size_t own_hit;		       /* the first of its own from there on */
	size_t confirmed;	       /* how many branches of the path the hits so far bear out */
	struct known_stretch straight; /* the code since its last branch or gap, if that has a start */
};

static void walk_call(struct replay *replay, size_t entry, uint64_t returns_to, int depth, int nesting);

static const struct graph *graph_of(const struct replay *replay, size_t hit)
{
	return catalog_graph(replay->catalog, replay->span.hits[hit].site);
}

static void link_hits(struct replay *replay)
{
	cleanup_vec open_call_vec calls = { 0 };

	for (size_t hit = 0; hit < replay->span.count; hit++) {
		size_t before = calls.count, owner, same_level = NO_HIT;

		replay->links[hit] = (struct link){ NO_HIT, NO_HIT, NO_HIT, NO_HIT, false, false };
		for (size_t i = before;
		     i-- && calls.items[i].stack_depth >=
				    replay->span.hits[0].stack_pointer - replay->span.hits[hit].stack_pointer;)
			same_level = calls.items[i].entry;
		owner = open_calls_step(&calls, replay->catalog, replay->span.hits, hit);
		if (same_level != NO_HIT && calls.count && vec_last(&calls)->entry == hit &&
		    replay->span.hits[same_level].stack_pointer == replay->span.hits[hit].stack_pointer)
			replay->links[same_level].replaced_by = hit;
		if (owner == NO_HIT)
			continue;
		if (replay->links[owner].first_item == NO_HIT)
			replay->links[owner].first_item = hit;
		else
			replay->links[replay->links[owner].last_item].next_item = hit;
		replay->links[owner].last_item = hit;
	}
	vec_each (call, &calls)
		replay->links[call->entry].open_at_end = true;
}

static void move_to_item(const struct replay *replay, struct walk *walk, size_t item)
{
	walk->item = item;
	while (item != NO_HIT && hit_is_entry(graph_of(replay, item), &replay->span.hits[item]))
		item = replay->links[item].next_item;
	walk->own_hit = item;
}

/* Where the call is seen next; NO_NODE if it is seen no more. */
static uint32_t next_observed(const struct replay *replay, const struct walk *walk)
{
	return walk->own_hit == NO_HIT ? NO_NODE : replay->span.hits[walk->own_hit].site - walk->graph->first_site;
}

static void mark_gap(struct replay *replay, const char *flaw)
{
	replay->gap = true;
	replay->path->flaw = replay->path->flaw ?: flaw;
}

static void add_stretch(struct replay *replay, const struct walk *walk, const struct node *end)
{
	if (walk->straight.start)
		vec_push(&replay->path->stretches, { replay->path->branches.count, walk->straight.start, end->address,
						     walk->depth, walk->straight.after_gap, walk->straight.gap });
}

static void add_branch(struct replay *replay, struct walk *walk, const struct node *node, uint64_t to, bool opaque)
{
	uint64_t comes_back_to = node_is_call(node) ? node->address + node->size : walk->returns_to;

	if (walk->straight.after_gap)
		add_stretch(replay, walk, node);
	walk->straight = (struct known_stretch){ .start = node_is_call(node) ? comes_back_to : to };
	vec_push(&replay->path->branches, { .from = node->address,
					    .to = to,
					    .kind = node->kind,
					    .depth = walk->depth,
					    .after_gap = replay->gap,
					    .opaque = opaque,
					    .comes_back_to = opaque ? comes_back_to : 0 });
	replay->gap = false;
}

/* The hits contradict the graph, so what was inferred since the last one is taken back. */
static uint32_t lose_track(struct replay *replay, struct walk *walk)
{
	replay->path->branches.count = walk->confirmed;
	while (replay->path->stretches.count && vec_last(&replay->path->stretches)->branches_before >= walk->confirmed)
		replay->path->stretches.count--;
	walk->straight = (struct known_stretch){ 0 };
	mark_gap(replay, "some probe hits are missing or unexpected");
	return next_observed(replay, walk);
}

/* The probed call that was made from `site`, before the caller is next seen. */
static size_t find_callee(const struct replay *replay, struct walk *walk, const struct node *site, uint64_t target)
{
	for (size_t item = walk->item; item != walk->own_hit && walk->nesting < CALL_DEPTH_MAX;
	     item = replay->links[item].next_item) {
		if (replay->links[item].shown || replay->span.hits[item].value != site->address + site->size ||
		    (target && graph_of(replay, item)->start != target))
			continue;
		walk->item = replay->links[item].next_item;
		return item;
	}
	return NO_HIT;
}

/* A tail call takes the caller's place on the stack, or runs just below it if a trampoline holds that place. */
static size_t find_tail_callee(const struct replay *replay, const struct walk *walk, uint64_t target)
{
	const struct link *own = &replay->links[walk->entry];

	if (walk->nesting >= CALL_DEPTH_MAX)
		return NO_HIT;
	for (size_t item = walk->item; item != NO_HIT; item = replay->links[item].next_item) {
		const struct symbol *caller = catalog_symbol(replay->catalog, replay->span.hits[item].value);

		if (!replay->links[item].shown && graph_of(replay, item)->start == target &&
		    (!caller || caller->kind == SYMBOL_TRAMPOLINE || !replay->span.hits[walk->entry].value))
			return item;
	}
	return own->replaced_by != NO_HIT && graph_of(replay, own->replaced_by)->start == target ? own->replaced_by
												 : NO_HIT;
}

/*
 * Another tracer's return probe may replace the return address before the probe on the entry reads it. Counts such
 * calls of `target` before the caller is next seen, and sets `*callee` if there is just one.
 */
static size_t find_hooked_callee(const struct replay *replay, struct walk *walk, uint64_t target, size_t *callee)
{
	size_t count = 0, found = NO_HIT;

	for (size_t item = walk->item; item != walk->own_hit && walk->nesting < CALL_DEPTH_MAX && count < 2;
	     item = replay->links[item].next_item) {
		if (replay->links[item].shown || graph_of(replay, item)->start != target ||
		    site_at(replay->catalog, replay->span.hits[item].value).role != CODE_RETURN_HOOK)
			continue;
		found = item;
		count++;
	}
	if (count == 1) {
		walk->item = replay->links[found].next_item;
		*callee = found;
	}
	return count;
}

/* A library's function does not know where in another file it returns to, so the first such call has to do. */
static size_t find_library_callee(const struct replay *replay, struct walk *walk, uint64_t *target, size_t first,
				  size_t end)
{
	const struct symbol *stub =
		first != end && location_object(*target) ? catalog_symbol(replay->catalog, *target) : NULL;
	const struct symbol *function = function_is_stub(stub) ? stub_target(replay->catalog, stub) : NULL;

	if (!function || replay->links[first].shown || graph_of(replay, first)->start != function->start ||
	    walk->nesting >= CALL_DEPTH_MAX)
		return NO_HIT;
	*target = function->start;
	return first;
}

static void make_call(struct replay *replay, struct walk *walk, const struct node *node, uint64_t target)
{
	size_t in_library = find_library_callee(replay, walk, &target, walk->item, walk->own_hit);
	size_t callee = in_library == NO_HIT && target ? find_callee(replay, walk, node, target) : in_library;
	bool is_ambiguous = target && callee == NO_HIT && find_hooked_callee(replay, walk, target, &callee) > 1;

	if (in_library != NO_HIT)
		walk->item = replay->links[in_library].next_item;
	add_branch(replay, walk, node, target, callee == NO_HIT);
	if (is_ambiguous)
		mark_gap(replay, "another tracer's return probe hides where a call came from");
	if (callee != NO_HIT)
		walk_call(replay, callee, node->address + node->size, walk->depth + 1, walk->nesting + 1);
}

static uint32_t leave(struct replay *replay, struct walk *walk, const struct node *node, uint64_t target)
{
	size_t callee;

	if (walk->own_hit != NO_HIT)
		return lose_track(replay, walk);
	if (node->kind == BRANCH_RETURN) {
		add_branch(replay, walk, node, walk->returns_to, false);
		return NO_NODE;
	}
	callee = find_library_callee(replay, walk, &target, replay->links[walk->entry].replaced_by, NO_HIT);
	if (callee == NO_HIT)
		callee = find_tail_callee(replay, walk, target);
	add_branch(replay, walk, node, target, callee == NO_HIT);
	if (callee != NO_HIT)
		walk_call(replay, callee, walk->returns_to, walk->depth, walk->nesting + 1);
	return NO_NODE;
}

static bool side_leads_to(struct replay *replay, const struct walk *walk, const struct node *fork, bool taken)
{
	outlook_from(&replay->outlook, walk->graph, fork, taken);
	return outlook_has(&replay->outlook, next_observed(replay, walk));
}

static uint32_t take_branch(struct replay *replay, struct walk *walk, const struct node *node, uint64_t target)
{
	uint32_t jump = node->jump;

	if (node->kind == BRANCH_IND_JMP && node->watch == WATCH_TARGET && target != TARGET_UNREAD) {
		/* To the function's own start it is a new call. */
		jump = target == walk->graph->start ? NO_NODE : graph_node_at(walk->graph, target);
	} else if (node->kind == BRANCH_IND_JMP && node->next == NO_NODE) {
		add_branch(replay, walk, node, 0, false);
		mark_gap(replay, node->watch == WATCH_TARGET ? "an indirect jump's target could not be read"
							     : "an indirect jump takes no probe");
		return next_observed(replay, walk);
	}
	if (jump == NO_NODE)
		return leave(replay, walk, node, target);
	add_branch(replay, walk, node, target, false);
	return jump;
}

/* The entry of a watched callee shows that its call was made, before the caller itself is next seen. */
static uint32_t next_known(const struct replay *replay, const struct walk *walk)
{
	for (uint32_t index = 0; walk->item != walk->own_hit && index < walk->graph->count; index++) {
		const struct node *node = &walk->graph->nodes[index];

		if (node_is_call(node) && node->address + node->size == replay->span.hits[walk->item].value)
			return index;
	}
	return next_observed(replay, walk);
}

/* Breakpoints are too few for every jump, so the walk goes on wherever all ways from this one meet again. */
static uint32_t pass_unwatched(struct replay *replay, struct walk *walk, uint32_t fork)
{
	struct unknown_stretch unknown =
		unknown_stretch_after(replay->catalog, walk->graph, fork, next_known(replay, walk));

	add_stretch(replay, walk, &walk->graph->nodes[fork]);
	mark_gap(replay, "only some of the jumps were watched");
	walk->straight = (struct known_stretch){ .after_gap = true, .gap = unknown.effects };
	if (unknown.join == NO_NODE)
		return next_observed(replay, walk);
	walk->straight.start = walk->graph->nodes[unknown.join].address;
	return unknown.join;
}

/* After the last hit of a call that threw, the walk goes on only as far as the code may have. */
static bool is_left_by_exception(const struct replay *replay, const struct walk *walk)
{
	return replay->threw && walk->item == NO_HIT && replay->links[walk->entry].open_at_end;
}

/* Runs one node, and returns the next, or NO_NODE when the call is over. */
static uint32_t step(struct replay *replay, struct walk *walk, uint32_t index)
{
	const struct node *node = &walk->graph->nodes[index];
	uint64_t seen = 0, target = node->target;
	bool taken = node_jumps(node);

	if (is_left_by_exception(replay, walk) && (node->watch || (node->kind == BRANCH_RETURN && !walk->depth))) {
		replay->has_ended = true;
		return NO_NODE;
	}
	if (node->watch) {
		if (next_observed(replay, walk) != index)
			return lose_track(replay, walk);
		seen = replay->span.hits[walk->own_hit].value;
		target = node->watch == WATCH_TARGET ? seen : target;
		move_to_item(replay, walk, replay->links[walk->own_hit].next_item);
		replay->confirmed = walk->confirmed = replay->path->branches.count;
	}
	if (node->watch == WATCH_FLAGS) {
		taken = arch.branch_is_taken(node->condition, seen);
	} else if (node_forks(node)) {
		taken = side_leads_to(replay, walk, node, true);
		if (taken == side_leads_to(replay, walk, node, false)) {
			if (!taken)
				return lose_track(replay, walk);
			if (walk->graph->placement != PLACED_PROBES)
				return pass_unwatched(replay, walk, index);
			mark_gap(replay, "a branch takes no probe, and its outcome cannot be inferred");
			return next_observed(replay, walk);
		}
	}
	if (taken)
		return take_branch(replay, walk, node, target);
	if (node_is_call(node))
		make_call(replay, walk, node, target == TARGET_UNREAD ? 0 : target);
	replay->has_ended |= node->next == NO_NODE && is_left_by_exception(replay, walk);
	if (replay->has_ended)
		return NO_NODE;
	return node->next == NO_NODE ? lose_track(replay, walk) : node->next;
}

/* For a call whose beginning was dropped: goes on inside the callee that it was in, or at its next hit. */
static uint32_t resume(struct replay *replay, struct walk *walk)
{
	size_t inner = walk->item;

	mark_gap(replay, FLAW_ONLY_NEWEST);
	for (uint32_t index = 0; inner < replay->span.resumed_at && index < walk->graph->count; index++) {
		const struct node *node = &walk->graph->nodes[index];

		if (node_is_call(node) && find_callee(replay, walk, node, node->target) == inner) {
			walk_call(replay, inner, node->address + node->size, walk->depth + 1, walk->nesting + 1);
			walk->confirmed = replay->path->branches.count;
			return node->next;
		}
		walk->item = inner;
	}
	if (inner < replay->span.resumed_at && walk->own_hit == NO_HIT &&
	    find_tail_callee(replay, walk, graph_of(replay, inner)->start) == inner)
		walk_call(replay, inner, walk->returns_to, walk->depth, walk->nesting + 1);
	return next_observed(replay, walk);
}

static void walk_call(struct replay *replay, size_t entry, uint64_t returns_to, int depth, int nesting)
{
	struct walk walk = {
		.entry = entry,
		.graph = graph_of(replay, entry),
		.returns_to = returns_to,
		.depth = depth,
		.nesting = nesting,
		.confirmed = replay->path->branches.count,
	};
	bool lacked_room = replay->span.cut_short && replay->links[entry].open_at_end;
	uint32_t node, unobserved_steps = 0;

	replay->links[entry].shown = true;
	replay->confirmed = walk.confirmed;
	if (walk.graph->placement != PLACED_PROBES) {
		replay->path->source = SOURCE_BREAKPOINTS;
		walk.straight.start = walk.graph->nodes[walk.graph->entry].address;
		if (replay->breakpoints_moved) {
			mark_gap(replay, "the breakpoints moved during the call");
			return;
		}
	}
	move_to_item(replay, &walk, replay->links[entry].first_item);
	node = entry < replay->span.resumed_at ? resume(replay, &walk) : walk.graph->entry;
	while (node != NO_NODE) {
		size_t awaited = walk.own_hit;

		if ((lacked_room || walk.graph->is_withdrawn) && awaited == NO_HIT) {
			mark_gap(replay, lacked_room ? "the ring buffer had no room for the rest"
						     : "probes were removed during the call");
			return;
		}
		/* Without a hit no node runs twice, so this ends a walk that a damaged graph leads in circles. */
		if (unobserved_steps++ > 2 * walk.graph->count) {
			lose_track(replay, &walk);
			return;
		}
		node = step(replay, &walk, node);
		if (walk.own_hit != awaited)
			unobserved_steps = 0;
	}
}

/* Unless the walk has come to a throw, any call since the last hit may have thrown. A library's is the less likely. */
static void end_at_thrower(struct replay *replay)
{
	struct path *path = replay->path;
	const struct branch *likeliest = NULL;
	size_t count = 0;

	for (size_t i = replay->confirmed; i < path->branches.count; i++) {
		const struct branch *branch = &path->branches.items[i];
		const struct symbol *callee = catalog_symbol(replay->catalog, branch->to);

		if (function_throws(callee))
			return;
		if (!branch->opaque)
			continue;
		count++;
		if (!likeliest ||
		    (function_is_stub(catalog_symbol(replay->catalog, likeliest->to)) && !function_is_stub(callee)))
			likeliest = branch;
	}
	if (likeliest)
		path->branches.count = likeliest - path->branches.items + 1;
	if (count != 1)
		mark_gap(replay, "it is not known which call the exception came out of");
}

static void keep_newest(struct path *path, size_t count)
{
	if (path->branches.count <= count)
		return;
	memmove(path->branches.items, path->branches.items + path->branches.count - count,
		count * sizeof(struct branch));
	path->branches.count = count;
	path->stretches.count = 0;
	path->branches.items[0].after_gap = true;
	path->start = 0;
	path->flaw = FLAW_ONLY_NEWEST;
}

static void keep_kinds(struct path *path, uint32_t kinds)
{
	size_t kept = 0;
	bool gap = false;

	vec_each (branch, &path->branches) {
		gap = branch->after_gap = gap || branch->after_gap;
		if (kinds & BRANCH_BIT(branch->kind)) {
			path->branches.items[kept++] = *branch;
			gap = false;
		}
	}
	path->branches.count = kept;
	path->stretches.count = 0;
	path->ends_in_gap |= gap;
	path->flaw = path->flaw ?: FLAW_FILTERED;
}

/* A system call's log begins before its function does, so interrupts may come first. */
static bool skip_to_own_entry(struct replay *replay, const struct probe *probe)
{
	struct hit_span *span = &replay->span;

	for (; span->count; span->hits++, span->count--, span->resumed_at -= !!span->resumed_at) {
		const struct graph *graph = graph_of(replay, 0);

		if (graph && graph->start == probe->address && hit_is_entry(graph, span->hits))
			return true;
		if (probe->mechanism != VIA_SYSCALL)
			break;
	}
	return false;
}

void path_from_hits(struct catalog *catalog, const struct event *event, struct path *path)
{
	const struct session *session = catalog_session(catalog);
	cleanup_free struct link *links = xcalloc(event->hits.count, sizeof(*links));
	struct replay replay = { .catalog = catalog, .span = event->hits, .links = links, .path = path };

	replay.breakpoints_moved = event->call->flags & CALL_BREAKPOINTS_MOVED;
	replay.threw = event->call->flags & CALL_THREW;
	path->source = SOURCE_SOFT;
	path->flaw = NULL;
	path->branches.count = path->start = 0;
	if (skip_to_own_entry(&replay, event->probe)) {
		uint64_t returns_to = event->call->caller ?: replay.span.hits[0].value;
		struct site caller = site_at(catalog, returns_to);

		returns_to = caller.role == CODE_TRAMPOLINE || caller.role == CODE_RETURN_HOOK ? 0 : returns_to;
		link_hits(&replay);
		path->start = replay.span.resumed_at ? 0 : event->probe->address;
		path_add_call_in(catalog, path, returns_to);
		walk_call(&replay, 0, returns_to, 0, 0);
		if (replay.threw)
			end_at_thrower(&replay);
	} else if (event->probe->kind == PROBE_BPF_FUNCTION) {
		path->source = SOURCE_BREAKPOINTS;
		mark_gap(&replay, "the breakpoints could not fire on this CPU just then");
	} else if (!catalog_has_graph_of(catalog, event->probe->address)) {
		mark_gap(&replay, "the function has no probes");
	} else {
		mark_gap(&replay, event->hits.cut_short ? "the ring buffer had no room for the path"
							: "the kernel skipped the probes of this call");
	}
	path->ends_in_gap = replay.gap;
	if (!session->keeps_every_branch)
		keep_newest(path, BRANCHES_MAX);
	if (session->filter.kinds != BRANCH_ALL)
		keep_kinds(path, session->filter.kinds);
	path->complete = !path->flaw;
	outlook_free(&replay.outlook);
}
