#include "analyze/why/suspects.h"

#include "analyze/why/dropped.h"
#include "analyze/why/unseen.h"
#include "event/reach.h"

/* A loop can give any number of hits, and each stretch between two costs a search. */
#define SIGHTINGS_MAX 256

static bool is_watched(const struct graph *graph)
{
	for (uint32_t index = 0; graph->placement != PLACED_PROBES && index < graph->count; index++)
		if (graph->nodes[index].watch)
			return true;
	return false;
}

/* The position of its entry; NO_HIT if there is none, or the function ran more than once. */
static size_t watched_entry(struct catalog *catalog, const struct event *event)
{
	const struct hit_span *span = &event->hits;
	size_t found = NO_HIT;

	if (event->call->flags & CALL_BREAKPOINTS_MOVED || span->cut_short || span->resumed_at)
		return NO_HIT;
	for (size_t i = 0; i < span->count; i++) {
		const struct graph *graph = catalog_graph(catalog, span->hits[i].site);

		if (!graph || !hit_is_entry(graph, &span->hits[i]) || !is_watched(graph))
			continue;
		if (found != NO_HIT && span->hits[found].site == span->hits[i].site)
			return NO_HIT;
		found = i;
	}
	return found;
}

const struct graph *watched_graph(struct catalog *catalog, const struct event *event)
{
	size_t entry = watched_entry(catalog, event);

	return entry == NO_HIT ? NULL : catalog_graph(catalog, event->hits.hits[entry].site);
}

/* Marks the suspects whose fatal side can lie on the way from `start` to `goal`, without a hit of its own. */
static void mark_possible(const struct graph *graph, uint32_t start, uint32_t goal, const suspect_vec *suspects,
			  bool *marks)
{
	cleanup_free bool *follows = reach_from(graph, start, false);
	cleanup_free bool *leads = reach_towards(graph, goal, false);

	vec_each (suspect, suspects) {
		uint32_t node = graph_node_at(graph, suspect->address), side;

		if (node == NO_NODE || graph->nodes[node].watch || !follows[node])
			continue;
		side = node_successor(graph, node, suspect->holds && node_forks(&graph->nodes[node]));
		marks[suspect - suspects->items] |= side != NO_NODE && leads[side];
	}
}

/* The one that a hit shows to have gone its fatal way, or NULL. */
static const struct suspect *caught_by(const struct node *node, const struct hit *hit, const suspect_vec *suspects)
{
	vec_each (suspect, suspects)
		if (suspect->address == node->address && node->watch != WATCH_TARGET &&
		    suspect->condition != CONDITION_OTHER &&
		    arch.flags_meet(suspect->condition, hit->value) == suspect->holds)
			return suspect;
	return NULL;
}

/* Goes through the call's hits. Gives the suspect that was caught, if any. */
static const struct suspect *examine(const struct graph *graph, const struct hit_span *span, size_t entry,
				     const suspect_vec *suspects, bool *is_possible)
{
	const struct suspect *caught = NULL;
	uint32_t start = graph->entry;
	size_t count = 0;

	for (const struct hit *hit = span->hits + entry + 1; hit < span->hits + span->count; hit++) {
		uint32_t index = hit->site - graph->first_site;
		const struct node *node;

		if (index >= graph->count)
			continue;
		node = &graph->nodes[index];
		if (!caught || !caught->is_sure)
			caught = caught_by(node, hit, suspects) ?: caught;
		if (count++ < SIGHTINGS_MAX)
			mark_possible(graph, start, index, suspects, is_possible);
		start = node_successor(graph, index,
				       node->watch == WATCH_FLAGS ? arch.branch_is_taken(node->condition, hit->value)
								  : node->next == NO_NODE);
	}
	mark_possible(graph, start, graph_exit(graph), suspects, is_possible);
	for (size_t i = 0; count > SIGHTINGS_MAX && i < suspects->count; i++)
		is_possible[i] = true;
	return caught;
}

static void give_answer(struct catalog *catalog, const struct suspect *suspect, const executed_vec *instructions,
			struct why *why)
{
	struct why_step answer = step_of_suspect(catalog, suspect);
	cleanup(frame_free) struct replayed_frame frame = { 0 };

	answer.is_jump = suspect->is_jump;
	answer.taken = suspect->holds;
	answer.outcome = suspect->holds ? OUTCOME_TRUE : OUTCOME_FALSE;
	vec_each (executed, instructions)
		if (executed->instruction.address == suspect->address)
			answer.tested_at = executed - instructions->items + 1;
	why->note = suspect->is_sure ? NOTE_NONE : NOTE_GAP;
	if (answer.tested_at) {
		frame_replay_part(catalog, (struct span){ instructions->items, instructions->items + answer.tested_at },
				  &frame);
		why->note = doubt_about_line(catalog, &frame, (int32_t)frame.steps.count - 1, &answer.place,
					     &why->candidates)
				    ?: why->note;
	}
	why->certain = !why->note;
	vec_push(&why->steps, answer);
	vec_push(&why->suspects, suspect->address);
}

void why_among_suspects(struct catalog *catalog, const struct event *event, const executed_vec *instructions,
			struct result result, struct why *why)
{
	size_t entry = watched_entry(catalog, event);
	const struct graph *graph = watched_graph(catalog, event);
	const struct symbol *function = graph ? catalog_symbol(catalog, graph->start) : NULL;
	cleanup_vec suspect_vec suspects = { 0 };
	cleanup_free bool *is_possible = NULL;
	const struct suspect *caught;

	why->certain = false;
	why->note = NOTE_BREAKPOINTS_ELSEWHERE;
	why->watched = function;
	if (!function)
		return;
	suspects_of(catalog, function, result, &suspects);
	is_possible = xcalloc(suspects.count + 1, sizeof(*is_possible));
	caught = examine(graph, &event->hits, entry, &suspects, is_possible);
	if (caught && event->probe->address != function->start)
		vec_push(&why->steps, { .place = *catalog_place(catalog, event->probe->address), .call = function });
	if (caught) {
		give_answer(catalog, caught, instructions, why);
		return;
	}
	vec_each (suspect, &suspects) {
		if (!is_possible[suspect - suspects.items])
			continue;
		vec_push(&why->suspects, suspect->address);
		vec_push(&why->candidates, step_of_suspect(catalog, suspect));
	}
	candidates_tidy(&why->candidates);
}
