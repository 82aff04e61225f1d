#include "analyze/journey/journal.h"

#include "analyze/condition/replay.h"
#include "base/text.h"

#define TASKS_MAX 4096
#define STAGE_PROBES_MAX 1024
/* A packet is judged far below the function that drops it, and each look deeper costs only one more packet. */
#define CALLEES_MAX 12

/* A path and the drop that it explains are events of one task, and either may come first. */
struct task {
	struct journey *dropped; /* its path is still to come */
	uint64_t dropped_ns;
	struct sighting early; /* of a program or a listener, whose packet is still to be freed */
	uint64_t early_ns;
};

static void forget_tasks(struct journal *journal)
{
	table_each (slot, &journal->tasks) {
		findings_free(&((struct task *)slot->value)->early.findings);
		free(slot->value);
	}
	table_free(&journal->tasks);
}

/* Each CPU has an idle task, and all have the id 0. */
static struct task *task_of(struct journal *journal, const struct call_record *call)
{
	uint64_t key = call->tid ?: (uint64_t)(call->cpu + 1) << 32;

	if (!table_get(&journal->tasks, key)) {
		if (journal->tasks.count == TASKS_MAX)
			forget_tasks(journal);
		table_put(&journal->tasks, key, xcalloc(1, sizeof(struct task)));
	}
	return table_get(&journal->tasks, key);
}

/* The function of an address, which may lie in its cold part. */
static const struct symbol *function_at(struct catalog *catalog, uint64_t address)
{
	const struct symbol *part = address ? catalog_symbol(catalog, address - 1) : NULL;

	return part && part->kind == SYMBOL_KERNEL && !strstr(part->name, ".cold") ? part : NULL;
}

static void hook_at(struct cause *cause, const struct symbol *function)
{
	link_vec chain = { 0 };

	vec_push(&chain, { .function = function });
	cause_take_chain(cause, &chain);
}

static const struct type *socket_type(struct catalog *catalog, const struct symbol *listener)
{
	const struct type *prototype = prototype_of(catalog, listener);
	struct members parameters = prototype ? type_members(prototype) : (struct members){ 0 };

	for (size_t i = 0; i < parameters.count; i++)
		if (parameters.items[i].type->kind == TYPE_POINTER &&
		    text_equal(parameters.items[i].type->target->tag, "sock"))
			return parameters.items[i].type->target;
	return NULL;
}

static void open_cause(struct journal *journal, struct journey *journey)
{
	const struct trail *trail = &journey->trail;
	const struct symbol *function = trail->judge ? catalog_symbol(journal->catalog, trail->judge->address)
						     : function_at(journal->catalog, trail->location);

	if (trail->fate != FATE_DROPPED || trail->decision.drops || !function)
		return;
	journey->cause = *vec_push(&journal->causes, xcalloc(1, sizeof(struct cause)));
	journey->cause->tested_limit = CALLEES_MAX;
	journey->at = (struct drop_point){ .returns_to = trail->location };
	if (function->kind != SYMBOL_BPF) {
		hook_at(journey->cause, function);
		return;
	}
	journey->cause->hunt = (struct hunt){ function, .result = { trail_last_stage(trail)->verdict, sizeof(int) } };
}

static struct journey *add_journey(struct journal *journal, const struct trail *trail)
{
	struct journey *journey = *vec_push(&journal->journeys, xcalloc(1, sizeof(*journey)));

	trail_copy(&journey->trail, trail);
	journal->progress++;
	return journey;
}

/* Of a journey and its twins, the one with the sighting's answer. The packet was counted for the first. */
static struct journey *holder_of(struct journal *journal, struct journey *first, const struct sighting *sighting)
{
	struct journey *journey = first;

	while (!cause_fits(journey->cause, sighting)) {
		if (!journey->twin && journal->journeys.count >= JOURNEYS_MAX)
			return NULL;
		if (!journey->twin) {
			journey->twin = add_journey(journal, &first->trail);
			journey->twin->cause = *vec_push(&journal->causes, cause_split(first->cause));
			journey->twin->cause->tested_count = 0;
			journey->twin->is_twin = true;
		}
		journey = journey->twin;
	}
	first->count--;
	journey->count++;
	journey->seen++;
	return journey;
}

/* Changes whenever a cause has learnt something. */
static uint64_t state_of(const struct cause *cause)
{
	const struct why *why = &cause->findings.why;
	const uint64_t parts[] = { cause->probed.count, cause_is_open(cause), why->condition.lacks_values,
				   why->steps.count ? vec_last(&why->steps)->place.address : 0 };

	return hash_bytes(parts, sizeof(parts));
}

static void take_answer(struct journal *journal, struct journey *first, const struct sighting *sighting)
{
	struct journey *journey = holder_of(journal, first, sighting);
	uint64_t before;

	if (!journey)
		return;
	before = state_of(journey->cause);
	cause_take_sighting(journey->cause, journal->catalog, sighting, false);
	journal->progress += before != state_of(journey->cause);
}

static void take_clue(struct journal *journal, struct journey *journey, const struct sighting *sighting)
{
	struct cause *hunter = journey->cause;
	bool was_open = hunt_is_open(&hunter->hunt);

	if (sighting->findings.path.source != SOURCE_BREAKPOINTS) {
		take_answer(journal, journey, sighting);
		return;
	}
	if (cause_take_clue(hunter, journal->catalog, sighting))
		take_answer(journal, journey, sighting);
	hunter->is_settled = !hunt_is_open(&hunter->hunt) || hunter->hunt.is_in_vain;
	journal->progress += was_open || !hunter->is_settled;
}

static bool is_explained_by_early(const struct journey *journey, const struct task *task, const struct trail *trail)
{
	const struct symbol *seen = task->early.function;

	return seen && trail->judge && seen->start == trail->judge->address && journey->cause &&
	       (seen->kind == SYMBOL_BPF || task->early_ns >= trail->steps.items[0].time_ns);
}

static void take_trail(void *context, const struct trail *trail, const struct event *event)
{
	struct journal *journal = context;
	uint64_t signature = trail_signature(trail);
	struct journey *journey = table_get(&journal->by_signature, signature);
	struct task *task = event ? task_of(journal, event->call) : NULL;

	if (!journey && journal->journeys.count >= JOURNEYS_MAX) {
		journal->unsorted++;
		return;
	}
	if (!journey) {
		table_put(&journal->by_signature, signature, journey = add_journey(journal, trail));
		open_cause(journal, journey);
	}
	journey->count++;
	if (!task || !journey->cause)
		return;
	if (is_explained_by_early(journey, task, trail))
		take_clue(journal, journey, &task->early);
	task->early.function = NULL;
	task->dropped = trail->judge ? NULL : journey;
	task->dropped_ns = event->call->time_ns;
}

/* The function drops whatever it is given, so the hook moves to its caller. */
static void go_up(struct journal *journal, struct journey *journey, const struct event *event,
		  const struct symbol *function)
{
	journey->at = (struct drop_point){ .returns_to = event->call->caller, .freer = function };
	hook_at(journey->cause, function_at(journal->catalog, event->call->caller));
	journal->progress++;
}

/* False if the call had no part in the drop. */
static bool explain_drop(struct journal *journal, const struct event *event, const struct findings *findings,
			 const struct drop_point *point, struct sighting *sighting)
{
	struct findings *own = &journal->explained;
	uint64_t parts[] = { point->returns_to, event->hits.count, journal->probed_ns, 0 };

	if (!findings->has_path)
		return false;
	vec_each (branch, &findings->path.branches) {
		parts[3] = branch->from ^ branch->to << 1;
		parts[0] = hash_bytes(parts, sizeof(parts));
	}
	/* Packets can come faster than they are explained, and mostly take one path. */
	if (parts[0] != journal->explained_path) {
		journal->explained_path = parts[0];
		findings_copy(own, findings);
		own->has_why = why_find_drop(journal->catalog, event, &own->path, &own->instructions, point, &own->why);
	}
	findings_copy(&sighting->findings, own);
	return own->has_why;
}

static void take_path_of_drop(struct journal *journal, struct task *task, const struct event *event,
			      const struct findings *findings)
{
	struct catalog *catalog = journal->catalog;
	struct journey *journey = task->dropped;
	struct sighting sighting = { .function = catalog_symbol(catalog, event->probe->address) };
	const struct symbol *caller = function_at(catalog, event->call->caller);
	struct drop_point point = journey->at;

	point.has_direct_caller = caller && sighting.function && calls_directly(catalog, caller, sighting.function);
	if (explain_drop(journal, event, findings, &point, &sighting)) {
		task->dropped = NULL;
		if (point.has_direct_caller && sighting.findings.why.note == NOTE_ALWAYS_DROPS)
			go_up(journal, journey, event, sighting.function);
		else
			take_answer(journal, journey, &sighting);
	}
	findings_free(&sighting.findings);
}

static void take_path(struct journal *journal, const struct event *event, const struct findings *findings)
{
	struct task *task = task_of(journal, event->call);
	const struct symbol *function = catalog_symbol(journal->catalog, event->probe->address);
	enum packet_stage stage = stage_of(event->probe);
	struct drop_point counted = { .counting =
					      stage == AT_LISTENER ? socket_type(journal->catalog, function) : NULL };

	if (stage != AT_PROGRAM && event->call->time_ns - event->call->duration_ns < journal->probed_ns)
		return;
	if (stage == AT_PROGRAM && verdict_drops(event) && findings->has_path) {
		struct findings *own = &task->early.findings;

		findings_copy(own, findings);
		own->has_why = true;
		why_find(journal->catalog, event, &own->path, &own->instructions, &own->why);
		task->early.function = function;
	} else if (counted.counting) {
		task->early.function = explain_drop(journal, event, findings, &counted, &task->early) ? function : NULL;
		task->early_ns = event->call->time_ns;
	} else if (task->dropped && task->dropped_ns >= event->call->time_ns - event->call->duration_ns &&
		   addresses_hold(&task->dropped->cause->entrances, event->probe->address)) {
		take_path_of_drop(journal, task, event, findings);
	}
}

/* Without the verdicts of rules, any of them would be taken for the policy. */
static bool sees_rules(const struct journal *journal, uint32_t last_probe)
{
	for (uint32_t id = 1; id <= MIN(last_probe, STAGE_PROBES_MAX); id++) {
		const struct probe *probe = catalog_probe(journal->catalog, id);

		if (probe && text_equal(probe->name, "nft_immediate_eval"))
			return true;
	}
	return false;
}

static struct error *take_event(void *context, const struct event *event, const struct findings *findings)
{
	struct journal *journal = context;
	const struct milestone *role = role_of_probe(&journal->roles, event->probe->id);

	if (role && (role->value == ROLE_INSIDE || role->value == ROLE_FAILED_CALL))
		take_path(journal, event, findings);
	else if (role && (journal->sees_rules || stage_of(event->probe) != AT_NFT_CHAIN))
		families_take(&journal->families, event);
	return NULL;
}

static struct error *take_milestone(void *context, const struct milestone *milestone)
{
	struct journal *journal = context;

	if (milestone->kind == MILESTONE_QUESTION)
		journal->question = milestone->value;
	else if (milestone->kind == MILESTONE_PROBED)
		journal->probed_ns = milestone_time(milestone);
	else if (milestone->kind == MILESTONE_ROLE)
		vec_push(&journal->roles, *milestone);
	if (milestone->kind == MILESTONE_ROLE && milestone->value == ROLE_VERDICT)
		journal->sees_rules = sees_rules(journal, milestone->last_probe);
	return NULL;
}

struct findings_sink journal_sink(struct journal *journal)
{
	journal->families = (struct families){ take_trail, .context = journal };
	return (struct findings_sink){ WANT_INSTRUCTIONS, take_event, .milestone = take_milestone, .context = journal };
}

static int compare_interest(const void *one, const void *other)
{
	const struct journey *a = *(struct journey *const *)one, *b = *(struct journey *const *)other;

	return ORDER(b->trail.fate == FATE_DROPPED, a->trail.fate == FATE_DROPPED) ?: ORDER(b->count, a->count)
		       ?: ORDER(a->trail.steps.items[0].time_ns, b->trail.steps.items[0].time_ns);
}

void journal_conclude(struct journal *journal)
{
	families_end(&journal->families);
	vec_each (cause, &journal->causes)
		cause_conclude(*cause, journal->catalog, NOTE_NO_MORE_PACKETS);
	vec_sort(&journal->journeys, compare_interest);
}

void journal_free(struct journal *journal)
{
	families_end(&journal->families);
	vec_each (journey, &journal->journeys) {
		vec_free(&(*journey)->trail.steps);
		free(*journey);
	}
	vec_each (cause, &journal->causes)
		cause_free(*cause);
	vec_free(&journal->journeys);
	vec_free(&journal->causes);
	vec_free(&journal->roles);
	table_free(&journal->by_signature);
	findings_free(&journal->explained);
	forget_tasks(journal);
}
