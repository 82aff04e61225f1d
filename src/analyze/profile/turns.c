#include "analyze/profile/turns.h"

#include "analyze/profile/tally.h"
#include "arch/arch.h"
#include "event/reach.h"

struct watched_node {
	uint64_t calls; /* during which it was watched */
	uint64_t hits, taken;
	double runs; /* in each call */
};

struct function_in_turns {
	const struct graph *graph; /* of any turn */
	uint64_t calls;
	struct watched_node nodes[];
};

static struct function_in_turns *function_of(struct profile *profile, const struct graph *graph)
{
	struct function_in_turns *function = table_get(&profile->in_turns, graph->start);

	if (!function) {
		function = xcalloc(1, sizeof(*function) + graph->count * sizeof(*function->nodes));
		function->graph = graph;
		table_put(&profile->in_turns, graph->start, function);
	}
	return function->graph->count == graph->count ? function : NULL;
}

bool profile_add_turns(struct profile *profile, struct catalog *catalog, const struct event *event)
{
	const struct hit_span *span = &event->hits;
	bool is_sound = !(event->call->flags & CALL_BREAKPOINTS_MOVED) && !span->cut_short, has_turns = false;

	for (const struct hit *hit = span->hits; hit && hit < span->hits + span->count; hit++) {
		const struct graph *graph = catalog_graph(catalog, hit->site);
		struct function_in_turns *function =
			graph && graph->placement == PLACED_IN_TURNS ? function_of(profile, graph) : NULL;
		uint32_t index = function ? hit->site - graph->first_site : 0;

		has_turns |= function != NULL;
		if (function && hit_is_entry(graph, hit)) {
			function->calls++;
			for (index = 0; is_sound && index < graph->count; index++)
				function->nodes[index].calls += graph->nodes[index].watch != WATCH_NONE;
		} else if (function && is_sound) {
			function->nodes[index].hits++;
			function->nodes[index].taken += graph->nodes[index].watch == WATCH_FLAGS &&
							arch.branch_is_taken(graph->nodes[index].condition, hit->value);
		}
	}
	return has_turns;
}

/* How often in each call one side of a node is left by. A jump that was never watched counts as not taken. */
static double side_runs(const struct function_in_turns *function, uint32_t index, bool taken)
{
	const struct node *node = &function->graph->nodes[index];
	const struct watched_node *seen = &function->nodes[index];
	double share = node_forks(node) ? 0 : node_jumps(node);

	if (node_forks(node) && seen->hits)
		share = (double)seen->taken / (double)seen->hits;
	return seen->runs * (taken ? share : 1 - share);
}

/* Straight code runs as often as the jump that ends it, or else as the ways into it. */
static void estimate_runs(struct function_in_turns *function)
{
	const struct graph *graph = function->graph;
	cleanup_free bool *is_joined = xcalloc(graph->count + 1, sizeof(*is_joined));
	cleanup_free double *inflow = xcalloc(graph->count + 1, sizeof(*inflow));
	cleanup_free bool *is_measured = xcalloc(graph->count + 1, sizeof(*is_measured));

	for (uint32_t index = 0; index < graph->count; index++)
		if (graph->nodes[index].jump != NO_NODE)
			is_joined[graph->nodes[index].jump] = true;
	for (uint32_t index = graph->count; index--;) {
		struct watched_node *seen = &function->nodes[index];
		bool runs_on = !node_jumps(&graph->nodes[index]) && graph->nodes[index].next == index + 1 &&
			       !is_joined[index + 1];

		is_measured[index] = seen->calls || (runs_on && is_measured[index + 1]);
		if (is_measured[index])
			seen->runs = seen->calls ? (double)seen->hits / (double)seen->calls : seen[1].runs;
	}
	/* A pass carries the counts over every jump forwards, and one jump backwards. */
	for (int pass = 0; pass < 4; pass++) {
		cleanup_free double *backwards = xcalloc(graph->count + 1, sizeof(*backwards));

		inflow[graph->entry]++;
		for (uint32_t index = 0; index < graph->count; index++) {
			function->nodes[index].runs = is_measured[index] ? function->nodes[index].runs : inflow[index];
			for (int taken = 0; taken < 2 && index >= graph->entry; taken++) {
				uint32_t to = node_successor(graph, index, taken);

				if (to != NO_NODE)
					(to > index ? inflow : backwards)[to] += side_runs(function, index, taken);
			}
		}
		memcpy(inflow, backwards, (graph->count + 1) * sizeof(*inflow));
	}
}

static uint64_t scaled(const struct function_in_turns *function, double runs)
{
	return (uint64_t)(runs * (double)function->calls + 0.5);
}

void profile_estimate(struct profile *profile)
{
	table_each (slot, &profile->in_turns) {
		struct function_in_turns *function = slot->value;
		const struct graph *graph = function->graph;

		estimate_runs(function);
		for (uint32_t index = 0; index < graph->count; index++) {
			const struct node *node = &graph->nodes[index];
			struct profile_level level = {
				node->address, scaled(function, index < graph->entry ? 1 : function->nodes[index].runs),
				.exits = scaled(function, side_runs(function, index, true))
			};

			profile->unwatched_jumps +=
				node->kind == BRANCH_JCC && level.runs && !function->nodes[index].calls;
			level.exits = node_is_call(node) && index >= graph->entry ? level.runs : level.exits;
			table_put(&profile->estimates, node->address,
				  memcpy(table_get(&profile->estimates, node->address) ?: xmalloc(sizeof(level)),
					 &level, sizeof(level)));
			profile_add_counted(profile,
					    &(struct branch){ node->address, node->target, .kind = node->kind },
					    level.exits);
		}
	}
}

void profile_turns_free(struct profile *profile)
{
	table_each (slot, &profile->in_turns)
		free(slot->value);
	table_each (slot, &profile->estimates)
		free(slot->value);
	table_free(&profile->in_turns);
	table_free(&profile->estimates);
}
