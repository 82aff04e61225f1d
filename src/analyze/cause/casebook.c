#include "analyze/cause/casebook.h"

#include "analyze/cause/task_notes.h"
#include "base/text.h"
#include "type/errno.h"

/* A program speaks of a failure soon, if at all. */
#define COMPLAINT_REACH 2048
/* A search tries at least this many folders. */
#define SEARCH_FOLDERS 3

/* One failure, with the evidence for it. */
struct report {
	struct failure failure;
	uint64_t kind, identity, ordinal, since_ns;
	const struct task_notes *task;
	const struct sighting *own; /* if the failing call itself has a path */
	const tree_vec *tree;	    /* or NULL */
};

static bool asks(const struct casebook *casebook, enum question_flag flag)
{
	return casebook->question & flag;
}

/* Only then do the strings in the arguments tell failures apart, and is one of them the reason. */
static bool blames(const struct casebook *casebook)
{
	return asks(casebook, QUESTION_HAS_COMMAND) && !asks(casebook, QUESTION_NAMES_TARGETS);
}

static bool explains_each(const struct casebook *casebook)
{
	return !blames(casebook) || asks(casebook, QUESTION_WANTS_ALL);
}

/* Where each cause gets an answer, the one that holds a hunt stands only for the calls that its finds do not explain.
 */
static bool has_handed_over(const struct casebook *casebook, const struct cause *cause)
{
	return explains_each(casebook) && cause->hunt.answers && !hunt_is_open(&cause->hunt);
}

bool casebook_pursues(const struct casebook *casebook, const struct cause *cause)
{
	if (asks(casebook, QUESTION_WANTS_ALL | QUESTION_NAMES_TARGETS))
		return true;
	if (!blames(casebook))
		return !failure_is_routine(&cause->failure);
	return cause == casebook->causes.items[0] && cause->blame.weight > 0 && casebook->status;
}

bool casebook_shows(const struct casebook *casebook, const struct cause *cause)
{
	return casebook_pursues(casebook, cause) && !has_handed_over(casebook, cause);
}

size_t casebook_count(const struct casebook *casebook, bool settled)
{
	size_t count = 0;

	vec_each (cause, &casebook->causes)
		count += (*cause)->is_settled == settled && casebook_shows(casebook, *cause);
	return count;
}

/* The latest path at one of the cause's hooks that ended as the failure did, or NULL. */
static const struct sighting *evidence_for(const struct cause *cause, const struct report *report)
{
	const struct task_notes *task = report->task;

	for (size_t back = 1; back <= MIN(task->sighting_count, SIGHTINGS_MAX); back++) {
		const struct timed_sighting *each = &task->sightings[(task->sighting_count - back) % SIGHTINGS_MAX];
		const struct sighting *sighting = &each->sighting;

		if (each->time_ns >= report->since_ns && sighting->code == report->failure.code && sighting->function &&
		    (!cause->entrances.count || addresses_hold(&cause->entrances, sighting->function->start)))
			return sighting;
	}
	return cause->entrances.count ? NULL : report->own;
}

static void find_chain(const struct casebook *casebook, const struct report *report, link_vec *chain)
{
	cleanup_vec failed_exit_vec exits = { 0 };

	vec_each (each, &report->task->exits)
		if (each->time_ns >= report->since_ns)
			vec_push(&exits, each->exit);
	chain_find(casebook->catalog, &exits, report->failure.code, chain);
}

static uint64_t hash_chain(const link_vec *chain)
{
	uint64_t parts[2] = { 0 };

	vec_each (link, chain) {
		parts[1] = link->site ?: link->function->start;
		parts[0] = hash_bytes(parts, sizeof(parts));
	}
	return parts[0];
}

static struct cause *add_cause(struct casebook *casebook, struct cause *cause, const struct report *report)
{
	failure_keep(&cause->failure, &report->failure);
	casebook->progress++;
	return *vec_push(&casebook->causes, cause);
}

static void hunt_if_needed(struct casebook *casebook, struct cause *cause)
{
	casebook->progress += asks(casebook, QUESTION_HAS_BREAKPOINTS) && cause_begin_hunt(cause);
}

static void take_sighting(struct casebook *casebook, struct cause *cause, const struct sighting *sighting)
{
	size_t probed = cause->probed.count, above = cause->above;
	bool had_test = *cause->findings.why.condition.test;

	cause_take_sighting(cause, casebook->catalog, sighting, asks(casebook, QUESTION_HAS_COMMAND));
	if (sighting->is_glance)
		cause_doubt_glance(cause);
	cause->sighted_in_run = casebook->runs + 1;
	cause->roles_when_sighted = casebook->roles.count;
	cause->misses = 0;
	casebook->progress += probed != cause->probed.count || above != cause->above ||
			      (!had_test && *cause->findings.why.condition.test);
}

/* If no callee of a function that takes no probes has failed, the answer lies in the function itself. */
static void take_miss(const struct casebook *casebook, struct cause *cause)
{
	if (!cause->entrances.count || cause->above != cause->chain.count)
		return;
	if (asks(casebook, QUESTION_HAS_COMMAND)) {
		cause->is_settled |= casebook->runs && cause->sighted_in_run <= casebook->runs;
	} else if (casebook->roles.count > cause->roles_when_sighted) {
		/* The first such call may have begun before the callees had their hooks. */
		cause->is_settled |= cause->misses++ > 0;
	}
}

/* The cause that has the answer of a sighting from breakpoints: one of those that are known, or else a new one. */
static struct cause *holder_of_answer(struct casebook *casebook, const cause_vec *possible, struct cause *hunter,
				      const struct report *report, const struct sighting *sighting)
{
	if (!explains_each(casebook))
		return hunter;
	vec_each (each, possible)
		if (*each != hunter && cause_fits(*each, sighting))
			return *each;
	return casebook->causes.count < CAUSES_MAX ? add_cause(casebook, cause_split(hunter), report) : NULL;
}

/* A call that breakpoints watched. The first cause holds the hunt for all. */
static struct cause *take_clue(struct casebook *casebook, const cause_vec *possible, const struct report *report,
			       const struct sighting *sighting)
{
	struct cause *hunter = possible->items[0], *holder = NULL;
	bool was_open = hunt_is_open(&hunter->hunt);

	if (cause_take_clue(hunter, casebook->catalog, sighting))
		holder = holder_of_answer(casebook, possible, hunter, report, sighting);
	if (holder)
		take_sighting(casebook, holder, sighting);
	hunter->sighted_in_run = casebook->runs + 1;
	hunter->is_settled = !hunt_is_open(&hunter->hunt) || hunter->hunt.is_in_vain ||
			     (!explains_each(casebook) && hunter->hunt.answers);
	casebook->progress += was_open || !hunter->is_settled;
	if (holder || explains_each(casebook) || !hunter->hunt.answers)
		return holder ?: hunter;
	return NULL;
}

/* Among the causes that a report may be of: the one that its path fits, else a new twin, else one without a path. */
static struct cause *choose_by_path(struct casebook *casebook, const cause_vec *possible, const struct report *report)
{
	const struct sighting *clue = possible->count ? evidence_for(possible->items[0], report) : NULL;
	struct cause *parent = NULL;

	if (clue && clue->findings.path.source == SOURCE_BREAKPOINTS)
		return take_clue(casebook, possible, report, clue);
	/* The breakpoints were not in place yet. */
	if (possible->count && possible->items[0]->hunt.function && !possible->items[0]->hunt.answers)
		return NULL;
	vec_each (each, possible) {
		const struct sighting *sighting = evidence_for(*each, report);

		if (sighting && (!explains_each(casebook) || cause_fits(*each, sighting))) {
			take_sighting(casebook, *each, sighting);
			return *each;
		}
		parent = sighting ? *each : parent;
	}
	if (parent && casebook->causes.count < CAUSES_MAX) {
		struct cause *twin = add_cause(casebook, cause_split(parent), report);

		take_sighting(casebook, twin, evidence_for(parent, report));
		/* Its calls were counted as the parent's. */
		parent->count -= casebook->runs && parent->count > 1;
		twin->count = casebook->runs > 0;
		return twin;
	}
	vec_each (each, possible)
		take_miss(casebook, *each);
	return NULL;
}

/* What comes with one call but has no part in finding the answer. */
static void take_details(struct cause *cause, const struct report *report)
{
	const char *message = report->failure.message;

	if (!cause->failure.message && message && *message)
		cause->failure.message = xstrdup(message);
	if (report->tree)
		tree_keep(&cause->tree, report->tree);
}

static void take_first_report(struct casebook *casebook, const struct report *report)
{
	cleanup_vec cause_vec possible = { 0 };
	cleanup_vec link_vec chain = { 0 };
	struct cause *cause;

	casebook->failures++;
	find_chain(casebook, report, &chain);
	vec_each (each, &casebook->causes)
		if ((*each)->identity == report->identity && (*each)->chain_hash == hash_chain(&chain))
			vec_push(&possible, *each);
	if (!possible.count && casebook->causes.count == CAUSES_MAX) {
		/* The reason is more often among a command's last failures than among its first. */
		if (!blames(casebook))
			return;
		cause = casebook->causes.items[0];
		vec_remove(&casebook->causes, cause);
		cause_free(cause);
	}
	if (!possible.count) {
		const struct cause first = { .kind = report->kind,
					     .identity = report->identity,
					     .chain_hash = hash_chain(&chain) };

		cause = add_cause(casebook, xmemdup(&first, sizeof(first)), report);
		cause_take_chain(cause, &chain);
		vec_push(&possible, cause);
	}
	cause = choose_by_path(casebook, &possible, report);
	if (cause || !possible.items[0]->sighted_in_run)
		failure_keep(&(cause ?: possible.items[0])->failure, &report->failure);
	cause = cause ?: possible.items[0];
	take_details(cause, report);
	cause->count++;
	cause->ordinal = report->ordinal;
	hunt_if_needed(casebook, cause);
	cause->complaints = casebook->complaints.size;
}

/* Of several such calls, the one at the place of the first run's is the likeliest to be the same. */
static void take_late_chain(const struct casebook *casebook, struct cause *cause, const struct report *report)
{
	cleanup_vec link_vec chain = { 0 };

	if (!cause->awaits_survey || (cause->is_surveyed && cause->ordinal != report->ordinal))
		return;
	find_chain(casebook, report, &chain);
	if (chain.count)
		cause_take_chain(cause, &chain);
}

static void take_repeated_report(struct casebook *casebook, const struct report *report)
{
	cleanup_vec cause_vec same = { 0 };
	cleanup_vec cause_vec in_place = { 0 };
	struct cause *cause;

	vec_each (each, &casebook->causes) {
		if ((*each)->is_pursued && (*each)->identity == report->identity)
			vec_push(&same, *each);
		else if ((*each)->is_pursued && (*each)->kind == report->kind && (*each)->ordinal == report->ordinal &&
			 (*each)->sighted_in_run <= casebook->runs)
			vec_push(&in_place, *each);
	}
	vec_each (each, same.count ? &same : &in_place)
		take_late_chain(casebook, *each, report);
	cause = choose_by_path(casebook, same.count ? &same : &in_place, report);
	if (cause)
		cause->is_by_position = !same.count;
	/* The values are those of this call, so its arguments are the ones to show. */
	if (cause && same.count) {
		cleanup_free char *message = take(cause->failure.message);

		failure_keep(&cause->failure, &report->failure);
		if (!cause->failure.message)
			cause->failure.message = take(message);
	}
	vec_each (each, same.count ? &same : &in_place)
		hunt_if_needed(casebook, *each);
	if (cause || same.count == 1)
		take_details(cause ?: same.items[0], report);
}

/* The worker of an io_uring may not be the thread that posts its result. */
static struct task_notes *worker_of(struct casebook *casebook, struct task_notes *poster)
{
	if (poster->exits.count || poster->sighting_count)
		return poster;
	table_each (slot, &casebook->tasks) {
		struct task_notes *task = slot->value;

		if (task->pid == poster->pid && (task->exits.count || task->sighting_count))
			return task;
	}
	return poster;
}

static const tree_vec *tree_for(const struct report *report)
{
	const tree_vec *tree = &report->task->tree.calls;

	return tree->count && tree->items[0].end_ns >= report->since_ns && tree->items[0].error == report->failure.code
		       ? tree
		       : NULL;
}

static void take_failure(struct casebook *casebook, const struct event *event, const struct findings *findings,
			 enum probe_role role)
{
	struct task_notes *task = task_notes_of(casebook, event->call);
	struct report report = { .failure = failure_view(event, role) };
	struct sighting own = sighting_of(casebook, event);
	cleanup_free char *message = field_text(
		role == ROLE_NETLINK_ACK ? probe_value(event->probe, NETLINK_MESSAGE) : NULL, event->payload);

	report.task = task = role == ROLE_COMPLETION ? worker_of(casebook, task) : task;
	if (event->call->flags & CALL_HAS_DURATION)
		report.since_ns = event->call->time_ns - event->call->duration_ns;
	report.failure.message =
		*message || !report.since_ns || task->logged_ns < report.since_ns ? message : task->logged;
	report.kind = failure_kind(&report.failure);
	report.identity = blames(casebook) ? failure_identity(&report.failure) : report.kind;
	report.ordinal = tally_add(&casebook->kinds, &report.kind, sizeof(report.kind))->count;
	own.findings = *findings;
	report.tree = findings->has_tree ? &findings->tree : tree_for(&report);
	report.own = findings->has_path && findings->has_why ? &own : NULL;
	if (casebook->runs)
		take_repeated_report(casebook, &report);
	else
		take_first_report(casebook, &report);
	/* One batch of netlink or io_uring requests may fail several times before the first is told. */
	if (role == ROLE_FAILED_CALL)
		task->exits.count = task->sighting_count = 0;
	kept_tree_free(&task->tree);
}

static struct error *take_event(void *context, const struct event *event, const struct findings *findings)
{
	struct casebook *casebook = context;
	const struct milestone *role = role_of_probe(&casebook->roles, event->probe->id);
	struct task_notes *task;

	if (!role)
		return NULL;
	task = task_notes_of(casebook, event->call);
	if (role->value == ROLE_SURVEY) {
		note_exit(task, event);
	} else if (role->value == ROLE_INSIDE || role->value == ROLE_GLANCE) {
		note_sighting(casebook, task, event, findings, role->value);
	} else if (role->value == ROLE_COMPLAINT) {
		note_complaint(casebook, event);
	} else if (role->value == ROLE_KERNEL_LOG || role->value == ROLE_MOUNT_LOG ||
		   role->value == ROLE_VERIFIER_LOG) {
		note_log(task, event, role->value);
	} else if (role->value == ROLE_TREE) {
		if (findings->has_tree)
			tree_keep(&task->tree, &findings->tree);
	} else {
		take_failure(casebook, event, findings, role->value);
	}
	return NULL;
}

static int compare_blame(const void *one, const void *other)
{
	const struct cause *a = *(struct cause *const *)one, *b = *(struct cause *const *)other;

	return ORDER(b->blame.weight, a->blame.weight) ?: ORDER(b->failure.call.time_ns, a->failure.call.time_ns);
}

static void assign_blame(struct casebook *casebook)
{
	cleanup(tally_free) struct tally names = { 0 };
	cleanup_vec vec(const struct tally_row *) rows = { 0 };
	const char *complaints = buffer_text(&casebook->complaints);
	uint64_t last_ns = 0;

	vec_each (cause, &casebook->causes) {
		const struct failure *failure = &(*cause)->failure;
		uint64_t name = failure_file_name(failure);

		if (!failure_looks_for_file(failure) && !failure_is_routine(failure))
			last_ns = MAX(last_ns, failure->call.time_ns);
		vec_push(&rows, tally_add(&names, &name, sizeof(name)));
	}
	for (size_t i = 0; i < rows.count; i++) {
		struct cause *cause = casebook->causes.items[i];
		cleanup_free char *next_words = xstrndup(complaints + cause->complaints, COMPLAINT_REACH);
		const struct circumstances around = { rows.items[i]->count >= SEARCH_FOLDERS,
						      table_get(&casebook->writers, failure_file_name(&cause->failure)),
						      cause->count == 1 && cause->failure.call.time_ns > last_ns };

		cause->blame = blame_weigh(&cause->failure, next_words, around);
	}
	vec_sort(&casebook->causes, compare_blame);
}

static void end_run(struct casebook *casebook, uint32_t status)
{
	if (!casebook->runs++) {
		casebook->status = status;
		if (blames(casebook))
			assign_blame(casebook);
		vec_each (cause, &casebook->causes)
			(*cause)->awaits_survey = cause_is_open(*cause) && !(*cause)->is_surveyed;
	}
	/* A settled cause still takes the calls that are its own, which would else make twins of another. */
	vec_each (cause, &casebook->causes)
		(*cause)->is_pursued = casebook_pursues(casebook, *cause);
	task_notes_forget(casebook);
	tally_free(&casebook->kinds);
	casebook->kinds = (struct tally){ 0 };
}

static struct error *take_milestone(void *context, const struct milestone *milestone)
{
	struct casebook *casebook = context;

	if (milestone->kind == MILESTONE_QUESTION)
		casebook->question = milestone->value;
	else if (milestone->kind == MILESTONE_RUN_END)
		end_run(casebook, milestone->value);
	else if (milestone->kind == MILESTONE_ROLE && milestone->value < PROBE_ROLE_COUNT)
		vec_push(&casebook->roles, *milestone);
	return NULL;
}

struct findings_sink casebook_sink(struct casebook *casebook)
{
	return (struct findings_sink){ WANT_WHY | WANT_TREE, take_event, .milestone = take_milestone,
				       .context = casebook };
}

/* The calls that a hunt saw elsewhere are counted for what it found, in the shares that it saw there. */
static void share_out_calls(struct casebook *casebook, struct cause *hunter)
{
	cleanup_vec cause_vec finds = { 0 };
	uint64_t seen = 0, left = has_handed_over(casebook, hunter) ? hunter->count : 0;

	vec_each (each, &casebook->causes) {
		if (*each == hunter || (*each)->identity != hunter->identity ||
		    (*each)->chain_hash != hunter->chain_hash)
			continue;
		/* One that only a repeat has shown was among the calls of the first run. */
		left -= left && !(*each)->count;
		(*each)->count = MAX((*each)->count, 1);
		seen += (*vec_push(&finds, *each))->count;
	}
	vec_each (each, &finds) {
		(*each)->assumed = left * (*each)->count / seen;
		left -= (*each)->assumed;
		seen -= (*each)->count;
		(*each)->count += (*each)->assumed;
	}
	hunter->count = has_handed_over(casebook, hunter) ? 0 : MAX(hunter->count, 1);
}

void casebook_conclude(struct casebook *casebook)
{
	bool was_repeated = casebook->runs > 1 || !asks(casebook, QUESTION_HAS_COMMAND);

	if (!casebook->runs)
		end_run(casebook, STATUS_STILL_RUNNING);
	vec_each (each, &casebook->causes)
		if ((*each)->hunt.answers && explains_each(casebook))
			share_out_calls(casebook, *each);
	vec_each (each, &casebook->causes) {
		struct cause *cause = *each;
		enum why_note unfinished = was_repeated ? NOTE_NOT_SEEN_AGAIN : NOTE_NOT_REPEATED;

		if (casebook->runs > 1 && cause->sighted_in_run == casebook->runs)
			unfinished = NOTE_OUT_OF_RUNS;
		if (casebook_shows(casebook, cause))
			cause_conclude(cause, casebook->catalog, unfinished);
	}
}

void casebook_free(struct casebook *casebook)
{
	vec_each (cause, &casebook->causes)
		cause_free(*cause);
	vec_free(&casebook->causes);
	vec_free(&casebook->roles);
	task_notes_forget(casebook);
	tally_free(&casebook->kinds);
	buffer_free(&casebook->complaints);
	table_free(&casebook->writers);
}
