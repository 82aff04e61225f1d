/* A batch of breakpoints: what they watch in each turn, and how they get from one turn to the next. */
#include <bpf/bpf.h>

#include "base/clock.h"
#include "event/encoder.h"
#include "source/breakpoints/breakpoints.h"
#include "source/breakpoints/slots.h"
#include "source/breakpoints/split.h"
#include "source/soft/batch.h"

/* A turn ends once it has seen a call, but a move costs the calls that are under way their paths. */
#define TURN_MIN_NS (20 * NS_PER_MS)
#define TURN_MAX_NS NS_PER_SECOND
#define CPU_CHECK_NS (500 * NS_PER_MS)

/* One function during one turn. */
struct posting {
	const struct watched_function *function;
	struct probed_function probed; /* with only the nodes of this turn watched */
	bool is_described;
};

struct turn {
	vec(struct posting *) postings;
	u64_vec addresses; /* of all its breakpoints */
};

struct turns {
	struct batch batch;
	struct loader *loader;
	struct breakpoint_source *source;
	struct maps maps;
	struct breakpoint_slots slots;
	vec(struct turn) all;
	vec(struct posting *) standing; /* of targets, for while no turn has them: they watch nothing */
	size_t current;
	uint64_t moved_ns, checked_ns;
	bool has_seen_calls, has_warned;
	struct arena arena;
};

static size_t entry_cost(const struct watched_function *function)
{
	return !function->is_target;
}

static size_t watch_count(const struct watched_function *function)
{
	return probed_function_probe_count(&function->whole) - 1;
}

static struct posting *post(struct turns *turns, const struct watched_function *function, const uint64_t *nodes,
			    size_t count, enum graph_placement placement)
{
	struct posting *posting = arena_new(&turns->arena, struct posting);
	struct graph *graph = &posting->probed.graph;

	*posting = (struct posting){ function, .probed = function->whole };
	graph->nodes = arena_memdup(&turns->arena, graph->nodes, graph->count * sizeof(*graph->nodes));
	graph->placement = placement;
	for (uint32_t index = 0; index < graph->count; index++)
		graph->nodes[index].watch = WATCH_NONE;
	for (size_t i = 0; i < count; i++)
		graph->nodes[nodes[i]].watch = function->whole.sites[nodes[i]].possible ?: WATCH_PASSAGE;
	return posting;
}

static void add_to_turn(struct turn *turn, struct posting *posting)
{
	const struct graph *graph = &posting->probed.graph;

	vec_push(&turn->postings, posting);
	if (entry_cost(posting->function))
		vec_push(&turn->addresses, graph->start);
	for (uint32_t index = 0; index < graph->count; index++)
		if (graph->nodes[index].watch)
			vec_push(&turn->addresses, probed_function_probe_address(&posting->probed, index));
}

/* Those that tell all its paths apart; or for a function that takes turns, all whose counts give those of the rest. */
static void list_nodes(const struct probed_function *whole, bool takes_turns, u64_vec *nodes)
{
	for (uint32_t index = 0; index < whole->graph.count; index++)
		if (whole->graph.nodes[index].watch ||
		    (takes_turns && whole->sites[index].reachable && whole->sites[index].possible == WATCH_FLAGS))
			vec_push(nodes, index);
}

static void plan_function(struct turns *turns, const struct watched_function *function)
{
	size_t room = turns->slots.count - MIN(entry_cost(function), turns->slots.count);
	bool fits = watch_count(function) <= room;
	cleanup_vec u64_vec nodes = { 0 };

	list_nodes(&function->whole, !fits, &nodes);
	if (fits && (nodes.count || entry_cost(function))) {
		if (!turns->all.count ||
		    vec_last(&turns->all)->addresses.count + nodes.count + entry_cost(function) > turns->slots.count)
			vec_push(&turns->all, { 0 });
		add_to_turn(vec_last(&turns->all), post(turns, function, nodes.items, nodes.count, PLACED_BREAKPOINTS));
	}
	for (size_t first = 0; !fits && room && first < nodes.count; first += room)
		add_to_turn(vec_push(&turns->all, { 0 }), post(turns, function, nodes.items + first,
							       MIN(room, nodes.count - first), PLACED_IN_TURNS));
}

static struct error *describe_posting(struct posting *posting, const struct arming *arming)
{
	struct graph *graph = &posting->probed.graph;

	if (posting->is_described)
		return NULL;
	posting->is_described = true;
	graph->first_site = *arming->next_site;
	*arming->next_site += graph->count + 1;
	/* A program can be unloaded before its last calls are read, and its name and code go with it. */
	if (catalog_symbol(arming->catalog, graph->start))
		catalog_code(arming->catalog, catalog_symbol(arming->catalog, graph->start));
	return encode_graph(arming->sink, graph);
}

static struct error *describe_entry(const struct turns *turns, const struct posting *posting)
{
	struct probe_site site = site_of_entry(&posting->probed, false);
	struct error *error = NULL;

	if (entry_cost(posting->function))
		return site_describe(&turns->maps, posting->probed.graph.start, &site);
	site.needs_breakpoints = probed_function_probe_count(&posting->probed) > 1;
	vec_each (target, &turns->loader->targets)
		if ((*target)->attachment->source == SOURCE_BREAKPOINTS &&
		    (*target)->attachment->address == posting->probed.graph.start)
			error = error ?: site_describe(&turns->loader->maps, (*target)->id, &site);
	return error;
}

static struct error *describe_sites(const struct turns *turns, struct posting *posting, const struct arming *arming)
{
	const struct graph *graph = &posting->probed.graph;
	struct error *error = describe_posting(posting, arming) ?: describe_entry(turns, posting);

	for (uint32_t index = 0; index < graph->count && !error; index++) {
		const struct probe_site site = site_of_node(&posting->probed, index);

		error = site.watch ? site_describe(&turns->maps, site.location, &site) : NULL;
	}
	return error;
}

static bool has_posting_of(const struct turn *turn, const struct watched_function *function)
{
	vec_each (posting, &turn->postings)
		if ((*posting)->function == function)
			return true;
	return false;
}

static struct error *describe_turn(struct turns *turns, const struct turn *turn, const struct arming *arming)
{
	struct error *error = NULL;

	for (size_t i = 0; i < turns->slots.count; i++) {
		bpf_map_delete_elem(turns->maps.fds[MAP_SITES], &turns->slots.addresses[i]);
		bpf_map_delete_elem(turns->maps.fds[MAP_GAUGES], &turns->slots.addresses[i]);
	}
	vec_each (posting, &turns->standing)
		if (!has_posting_of(turn, (*posting)->function))
			error = error ?: describe_sites(turns, *posting, arming);
	vec_each (posting, &turn->postings)
		error = error ?: describe_sites(turns, *posting, arming);
	vec_each (address, &turn->addresses)
		if (turns->source->request->why)
			error = error
					?: gauge_describe(&turns->maps, arming->catalog,
							  &(struct gauge){ .location = *address });
	return error;
}

/* The count of moves is odd meanwhile, and stays so after a failure. A call that sees it change trusts no breakpoint.
 */
static struct error *begin_turn(struct turns *turns, const struct arming *arming)
{
	volatile struct shared_state *state = turns->loader->commons->maps.state;
	const struct turn *turn = turns->all.count ? &turns->all.items[turns->current] : &(struct turn){ 0 };
	struct error *error;

	__atomic_fetch_or(&state->breakpoint_moves, 1, __ATOMIC_SEQ_CST);
	error = describe_turn(turns, turn, arming) ?: slots_move(&turns->slots, &turn->addresses);
	if (!error)
		__atomic_fetch_add(&state->breakpoint_moves, 1, __ATOMIC_SEQ_CST);
	turns->moved_ns = monotonic_ns();
	turns->has_seen_calls = false;
	return error;
}

static struct error *take_slots(struct turns *turns, size_t wanted, bool may_bind_to_tasks)
{
	struct recipe recipe = loader_recipe(turns->loader, TEMPLATE_BREAKPOINT, BPF_PROG_TYPE_PERF_EVENT);
	const struct log *log = turns->loader->host->log;
	struct error *error;

	recipe.own_maps = &turns->maps;
	recipe.settings[SET_CONTEXT] = CONTEXT_BREAKPOINT;
	turns->slots = (struct breakpoint_slots){ turns->loader,
						  .idle_address = turns->source->chosen.items[0]->whole.graph.start };
	error = loader_load(turns->loader, &recipe, &turns->slots.program)
			?: slots_open(&turns->slots, wanted, may_bind_to_tasks);
	if (!error && turns->slots.count < MIN(wanted, SLOTS_HELD_MAX))
		log_notice(log, "only %zu of the %d debug registers are free; a debugger or perf may hold the others",
			   turns->slots.count, SLOTS_HELD_MAX);
	turns->batch.probe_count = turns->slots.count;
	return error;
}

static struct error *put_in_place(struct turns *turns, const struct arming *arming)
{
	bool is_aimed = turns->source->request->aims_breakpoints, may_bind_to_tasks = true;
	size_t wanted = is_aimed ? SLOTS_HELD_MAX : 0;
	struct error *error =
		maps_add_sites(&turns->maps, SLOTS_HELD_MAX) ?: gauges_add_map(&turns->maps, SLOTS_HELD_MAX);

	vec_each (each, &turns->source->chosen) {
		const struct watched_function *function = *each;

		wanted += watch_count(function) + entry_cost(function);
		/* A task can lose them, as by a set-user-ID exec. Only a breakpoint on the entry would show that. */
		may_bind_to_tasks &=
			!function->is_target || (!watch_count(function) && function->whole.symbol->kind != SYMBOL_BPF);
		if (function->is_target)
			vec_push(&turns->standing, post(turns, function, NULL, 0,
							watch_count(function) ? PLACED_IN_TURNS : PLACED_BREAKPOINTS));
	}
	if (!error && wanted)
		error = take_slots(turns, wanted, may_bind_to_tasks);
	vec_each (function, &turns->source->chosen)
		if (!error)
			plan_function(turns, *function);
	return error ?: begin_turn(turns, arming);
}

struct error *turns_arm(struct source *source, const struct arming *arming, const u64_vec *functions,
			struct batch **armed)
{
	struct turns *turns = xcalloc(1, sizeof(*turns));
	struct watched_function *function;
	struct error *error = NULL;

	*turns = (struct turns){ .batch.source = source,
				 .loader = arming->loader,
				 .source = (struct breakpoint_source *)source,
				 .maps = maps_inside(&arming->loader->maps) };
	for (size_t i = 0; functions && i < functions->count && !error; i++)
		error = breakpoints_choose(turns->source, functions->items[i], false, &function);
	error = error ?: put_in_place(turns, arming);
	if (error)
		return error_first(error, turns_disarm(&turns->batch, NULL));
	*armed = &turns->batch;
	return NULL;
}

static struct error *cover_new_cpus(struct turns *turns, const struct arming *arming)
{
	volatile struct shared_state *state = turns->loader->commons->maps.state;
	struct error *error;

	__atomic_fetch_or(&state->breakpoint_moves, 1, __ATOMIC_SEQ_CST);
	error = slots_cover_cpus(&turns->slots);
	if (error && !turns->has_warned)
		log_error(turns->loader->host->log, take(error), "no paths on a CPU that came online");
	turns->has_warned |= error != NULL;
	error_free(error);
	return begin_turn(turns, arming);
}

struct error *turns_advance(struct batch *armed, const struct arming *arming, bool has_seen_calls)
{
	struct turns *turns = (struct turns *)armed;
	uint64_t now = monotonic_ns();

	turns->has_seen_calls |= has_seen_calls;
	if (now - turns->checked_ns > CPU_CHECK_NS) {
		turns->checked_ns = now;
		if (slots_lack_cpu(&turns->slots))
			return cover_new_cpus(turns, arming);
	}
	if (turns->all.count < 2 || now - turns->moved_ns < (turns->has_seen_calls ? TURN_MIN_NS : TURN_MAX_NS) ||
	    (turns->source->request->aims_breakpoints && turns->source->chosen.count == 1))
		return NULL;
	turns->current = (turns->current + 1) % turns->all.count;
	return begin_turn(turns, arming);
}

static void free_turns(struct turns *turns)
{
	vec_each (turn, &turns->all) {
		vec_free(&turn->postings);
		vec_free(&turn->addresses);
	}
	vec_free(&turns->all);
	turns->current = 0;
}

static bool has_address(const struct turn *turn, uint64_t address)
{
	vec_each (each, &turn->addresses)
		if (*each == address)
			return true;
	return false;
}

/* The breakpoints that are left read values. */
static void aim_turn(struct turns *turns, const struct watched_function *function, const struct aim *aim,
		     struct turn *turn)
{
	size_t room = turns->slots.count - MIN(entry_cost(function), turns->slots.count);
	cleanup_vec u64_vec nodes = { 0 };
	bool shows_all = watch_count(function) <= room && !aim->wants_values;

	if (shows_all)
		list_nodes(&function->whole, false, &nodes);
	else
		split_suspects(&function->whole, &aim->suspects, room, &nodes);
	add_to_turn(turn,
		    post(turns, function, nodes.items, nodes.count, shows_all ? PLACED_BREAKPOINTS : PLACED_IN_TURNS));
	vec_each (location, &aim->gauges) {
		uint32_t node = graph_node_at(&function->whole.graph, *location);

		if (turn->addresses.count < turns->slots.count && node != NO_NODE && !has_address(turn, *location))
			vec_push(&turn->addresses, *location);
	}
}

struct error *turns_aim(struct batch *armed, const struct arming *arming, const struct aim *aim, bool *has_moved)
{
	struct turns *turns = (struct turns *)armed;
	struct watched_function *function = NULL;
	struct error *error = breakpoints_choose(turns->source, aim->function, false, &function);
	struct turn turn = { 0 };

	if (error)
		return error;
	aim_turn(turns, function, aim, &turn);
	*has_moved = turns->all.count != 1 || turn.addresses.count != turns->all.items[0].addresses.count;
	vec_each (address, &turn.addresses)
		*has_moved = *has_moved || !has_address(&turns->all.items[0], *address);
	if (!*has_moved) {
		vec_free(&turn.postings);
		vec_free(&turn.addresses);
		return NULL;
	}
	free_turns(turns);
	vec_push(&turns->all, turn);
	return begin_turn(turns, arming);
}

struct error *turns_disarm(struct batch *armed, const struct record_sink *sink)
{
	struct turns *turns = (struct turns *)armed;
	volatile struct shared_state *state = turns->loader->commons->maps.state;

	(void)sink;
	__atomic_fetch_or(&state->breakpoint_moves, 1, __ATOMIC_SEQ_CST);
	vec_each (target, &turns->loader->targets)
		if ((*target)->attachment->source == SOURCE_BREAKPOINTS)
			bpf_map_delete_elem(turns->loader->maps.fds[MAP_SITES], &(uint64_t){ (*target)->id });
	slots_close(&turns->slots);
	__atomic_fetch_add(&state->breakpoint_moves, 1, __ATOMIC_SEQ_CST);
	maps_close(&turns->maps);
	free_turns(turns);
	vec_free(&turns->standing);
	arena_free(&turns->arena);
	free(turns);
	return NULL;
}
