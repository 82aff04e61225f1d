#include "analyze/slow/ledger.h"

#include "analyze/cause/chain.h"
#include "base/clock.h"
#include "base/text.h"
#include "event/function.h"

#define TASKS_MAX 4096
#define PASSAGES_MAX 256
#define USUAL_CALLS 101
#define STOPS_MAX 16
/* A percentile is taken once this many calls lie above it, or after a while with fewer. */
#define CALLS_ABOVE_PERCENTILE 10
#define WARM_UP_NS (3 * NS_PER_SECOND)
#define WAITING_MAX 100000
/* The probes leave after this many slow calls. The gauges come later than they, so values get longer. */
#define SLOW_CALLS_ENOUGH 10
#define SLOW_CALLS_FOR_VALUES 30
#define FAST_CALLS_ENOUGH 20

struct task {
	vec(struct passage) passages; /* since its last timed call */

	/* The hook of a stop may end after that of the timed call, if both are on one function. */
	struct delay *last_delay;
	uint64_t last_serial, last_end_ns; /* the serial is 0 unless that call was counted in a census */
};

static void drop_passages(struct task *task)
{
	vec_each (passage, &task->passages)
		passage_free(passage);
	task->passages.count = 0;
}

static void forget_tasks(struct ledger *ledger)
{
	table_each (slot, &ledger->tasks) {
		drop_passages(slot->value);
		vec_free(&((struct task *)slot->value)->passages);
		free(slot->value);
	}
	table_free(&ledger->tasks);
}

static struct task *task_of(struct ledger *ledger, uint32_t tid)
{
	if (!table_get(&ledger->tasks, tid)) {
		if (ledger->tasks.count == TASKS_MAX)
			forget_tasks(ledger);
		table_put(&ledger->tasks, tid, xcalloc(1, sizeof(struct task)));
	}
	return table_get(&ledger->tasks, tid);
}

/* Calls that sleep in one function for different reasons have come there by different ways. */
static uint64_t key_of(struct catalog *catalog, const struct account *account)
{
	uint64_t parts[] = { account->call.probe->id, account->activity, 0 };

	for (size_t i = 0; account->activity == ASLEEP && i < account->chain.count; i++) {
		parts[2] = (uintptr_t)catalog_symbol(catalog, account->chain.items[i]);
		parts[0] = hash_bytes(parts, sizeof(parts));
	}
	parts[2] = account->activity == RUNNING ? (uintptr_t)account->function : 0;
	return hash_bytes(parts, sizeof(parts));
}

static bool takes_stop(const struct account *account, const struct symbol *function, const stop_vec *stops)
{
	const struct probe *probe = account->call.probe;
	bool is_user = probe->kind == PROBE_USER_FUNCTION;

	if (!function || function->kind != (is_user ? SYMBOL_USER : SYMBOL_KERNEL) || is_syscall_body(function) ||
	    strstr(function->name, ".cold") || location_object(function->start) != location_object(probe->address))
		return false;
	return !stops->count || vec_last(stops)->function != function;
}

/* A lock's own branches only say that it was held. Hooks below a busy loop would be hit at each of its turns. */
static void plan_stops(struct ledger *ledger, const struct account *account, struct delay *delay)
{
	for (size_t i = 0; i < account->chain.count && delay->stops.count < STOPS_MAX; i++) {
		uint64_t site = account->chain.items[i];
		const struct symbol *function = catalog_symbol(ledger->catalog, site);

		if (waits_for_lock(function))
			break;
		if (!takes_stop(account, function, &delay->stops))
			continue;
		vec_push(&delay->stops, { function, .site = site });
		if (account->activity == RUNNING && function_loops_at(ledger->catalog, function, site))
			break;
	}
	if (account->activity == RUNNING && account->function)
		vec_push(&ledger->hot, account->function->start);
	vec_assign(&delay->spared, &account->sampled);
}

static struct delay *delay_for(struct ledger *ledger, const struct account *account)
{
	uint64_t key = key_of(ledger->catalog, account);
	struct delay *delay;

	vec_each (known, &ledger->delays)
		if ((*known)->key == key)
			return *known;
	if (ledger->delays.count == DELAYS_MAX)
		return NULL;
	delay = *vec_push(&ledger->delays, xcalloc(1, sizeof(*delay)));
	delay->key = key;
	if (account->activity != RUNNABLE && account->function)
		plan_stops(ledger, account, delay);
	delay->is_closed = !delay->stops.count;
	delay->inquest = delay->is_closed ? INQUEST_NEEDLESS : INQUEST_OPEN;
	ledger->progress++;
	return delay;
}

static void drop_examples(struct delay *delay)
{
	while (delay->example_count)
		account_free(&delay->examples[--delay->example_count]);
}

/* Takes the account over. */
static void keep_example(struct delay *delay, struct account *account, bool is_clean)
{
	if (is_clean && !delay->has_clean_examples)
		drop_examples(delay);
	delay->has_clean_examples |= is_clean;
	if (delay->example_count < EXAMPLES_MAX && is_clean == delay->has_clean_examples)
		delay->examples[delay->example_count++] = *account;
	else
		account_free(account);
}

/* Takes the account over. Gives its delay, if it is slow. */
static struct delay *sort_call(struct ledger *ledger, struct account *account, bool is_clean)
{
	bool is_slow = part_total(account->ns) > ledger->limit_ns;
	struct delay *delay = is_slow ? delay_for(ledger, account) : NULL;

	ledger->slow_calls += is_slow;
	ledger->slowed_calls += !is_slow && account->call.call.duration_ns > ledger->limit_ns;
	if (!is_slow && is_clean && ledger->usual_ns.count < USUAL_CALLS) {
		vec_push(&ledger->usual_ns, account->ns[RUNNING]);
		vec_sort(&ledger->usual_ns, compare_u64);
	}
	if (!delay) {
		account_free(account);
		return NULL;
	}
	delay->count++;
	delay->total_ns += part_total(account->ns);
	keep_example(delay, account, is_clean);
	return delay;
}

static void settle_limit(struct ledger *ledger)
{
	cleanup_vec u64_vec durations = { 0 };
	size_t rank = (ledger->waiting.count * ledger->percentile + WHOLE_PERCENTILE - 1) / WHOLE_PERCENTILE;

	vec_each (account, &ledger->waiting)
		vec_push(&durations, part_total(account->ns));
	vec_sort(&durations, compare_u64);
	ledger->limit_ns = rank && durations.count ? durations.items[rank - 1] : 0;
	ledger->has_limit = true;
	vec_each (account, &ledger->waiting)
		sort_call(ledger, account, true);
	vec_free(&ledger->waiting);
	ledger->progress++;
}

static void await_limit(struct ledger *ledger, const struct account *account)
{
	const struct account *newest = vec_push(&ledger->waiting, *account);
	uint64_t above = ledger->waiting.count * (WHOLE_PERCENTILE - ledger->percentile) / WHOLE_PERCENTILE;

	if (above >= CALLS_ABOVE_PERCENTILE || ledger->waiting.count == WAITING_MAX ||
	    (above && newest->call.call.time_ns - ledger->waiting.items[0].call.call.time_ns > WARM_UP_NS))
		settle_limit(ledger);
}

static uint64_t state_of(const struct delay *delay)
{
	const struct why *why = &delay->findings.why;
	const uint64_t parts[] = { delay->inquest, delay->is_closed, delay->stops.count, why->condition.lacks_values,
				   why->steps.count ? vec_last(&why->steps)->place.address : 0 };

	return hash_bytes(parts, sizeof(parts));
}

static bool has_seen_enough(const struct ledger *ledger, const struct delay *delay)
{
	bool awaits_values = delay->inquest == INQUEST_FOUND && delay->findings.why.condition.lacks_values;

	return delay->inquest != INQUEST_OPEN && ledger->fast.calls >= FAST_CALLS_ENOUGH &&
	       delay->census.calls >= (awaits_values ? SLOW_CALLS_FOR_VALUES : SLOW_CALLS_ENOUGH);
}

static void weigh(struct ledger *ledger, struct delay *delay)
{
	const struct stop *chooser = fork_by_pointer(&delay->stops, &delay->census, &ledger->fast);
	uint64_t before = state_of(delay);

	if (delay->is_closed || !delay->census.calls || !ledger->fast.calls)
		return;
	if (fork_find(ledger->catalog, &delay->stops, &delay->census, &ledger->fast, &delay->findings, &delay->fork))
		delay->inquest = INQUEST_FOUND;
	else if (ledger->fast.calls < FAST_CALLS_ENOUGH ||
		 fork_add_missing_stop(ledger->catalog, &delay->stops, &ledger->fast))
		delay->inquest = INQUEST_OPEN;
	else if (chooser)
		delay->inquest = INQUEST_OTHER_CALLEE;
	else if (fork_is_unseen(&delay->stops, &delay->census, &ledger->fast))
		delay->inquest = INQUEST_UNSEEN;
	else
		delay->inquest = INQUEST_NO_BRANCH;
	delay->chooser = chooser ? chooser[0].function : NULL;
	delay->chosen = chooser ? chooser[1].function : NULL;
	delay->is_closed = has_seen_enough(ledger, delay);
	ledger->progress += before != state_of(delay);
}

/* Takes the passage over. `delay` is NULL for a fast call. */
static void count_passage(struct ledger *ledger, struct delay *delay, struct passage *passage, uint64_t serial)
{
	census_add(delay ? &delay->census : &ledger->fast, passage, serial);
	for (size_t i = 0; delay && i < delay->stops.count && passage->findings.has_path; i++) {
		struct stop *stop = &delay->stops.items[i];

		if (stop->function->start != passage->function || (stop->example.is_whole && !passage->is_whole))
			continue;
		passage_free(&stop->example);
		stop->example = *passage;
		*passage = (struct passage){ 0 };
	}
	passage_free(passage);
}

static bool has_met_all_probes(const struct ledger *ledger, uint64_t start_ns)
{
	return ledger->probed_ns >= ledger->probing_ns && ledger->probed_ns > ledger->unprobed_ns &&
	       start_ns > ledger->probed_ns;
}

static void count_call(struct ledger *ledger, struct task *task, const struct call_record *call, struct delay *delay)
{
	(delay ? &delay->census : &ledger->fast)->calls++;
	*task = (struct task){ task->passages, delay, ledger->calls, call->time_ns };
	vec_each (passage, &task->passages)
		if (passage->end_ns >= call->time_ns - call->duration_ns)
			count_passage(ledger, delay, passage, ledger->calls);
	vec_each (each, &ledger->delays)
		if (delay ? *each == delay : (ledger->fast.calls == FAST_CALLS_ENOUGH))
			weigh(ledger, *each);
}

/*
 * A call that passed the limit by the clock may be of either kind: if it ends up just under, since the probes' cost can
 * overlap a wait for a device; and if the time that no tick saw would be enough, since that need not be theirs.
 */
static bool is_surely_fast(const struct ledger *ledger, const struct account *account)
{
	uint64_t own_ns = part_total(account->ns);

	return account->call.call.duration_ns <= ledger->limit_ns ||
	       (own_ns <= ledger->limit_ns / 2 && own_ns + account->unsampled_ns <= ledger->limit_ns);
}

static void take_call(struct ledger *ledger, const struct event *event)
{
	const struct call_record *call = event->call;
	uint64_t start_ns = call->time_ns - call->duration_ns;
	struct disturbance disturbance = { .hot = &ledger->hot };
	struct task *task = task_of(ledger, call->tid);
	cleanup_vec spell_vec spells = { 0 };
	struct account account;
	struct delay *delay;
	bool is_fast;

	disturbance.is_probed = ledger->probing_ns && call->time_ns > ledger->first_probing_ns &&
				(ledger->unprobed_ns < ledger->probing_ns || start_ns < ledger->unprobed_ns);
	disturbance.usual_ns = ledger->usual_ns.count ? ledger->usual_ns.items[ledger->usual_ns.count / 2] : 0;
	timelines_of_call(&ledger->timelines, call, &spells);
	account_for(ledger->catalog, event, &spells, disturbance, &account);
	ledger->calls++;
	ledger->longest_ns = MAX(ledger->longest_ns, part_total(account.ns));
	task->last_serial = 0;
	if (!ledger->has_limit) {
		await_limit(ledger, &account);
		return;
	}
	is_fast = is_surely_fast(ledger, &account);
	delay = sort_call(ledger, &account, !disturbance.is_probed);
	if (has_met_all_probes(ledger, start_ns) && (delay || is_fast))
		count_call(ledger, task, call, delay);
	drop_passages(task);
}

static void take_passage(struct ledger *ledger, const struct event *event, const struct findings *findings)
{
	struct task *task = task_of(ledger, event->call->tid);
	struct passage passage;

	passage_of(event, findings, event->call->duration_ns > ledger->limit_ns / 4, &passage);
	if (task->last_serial && passage.start_ns < task->last_end_ns) {
		struct delay *delay = task->last_delay;

		count_passage(ledger, delay, &passage, task->last_serial);
		if (delay)
			weigh(ledger, delay);
		return;
	}
	if (task->passages.count == PASSAGES_MAX)
		drop_passages(task);
	vec_push(&task->passages, passage);
}

static struct error *take_event(void *context, const struct event *event, const struct findings *findings)
{
	struct ledger *ledger = context;
	const struct milestone *role = role_of_probe(&ledger->roles, event->probe->id);

	if (role && role->value == ROLE_SCHEDULING)
		timelines_take(&ledger->timelines, event, findings);
	else if (role && role->value == ROLE_TIMED && event->call->duration_ns <= event->call->time_ns)
		take_call(ledger, event);
	else if (role && role->value == ROLE_INSIDE)
		take_passage(ledger, event, findings);
	return NULL;
}

/* Other functions have hooks from now on, so the counts would not be of the same calls. */
static void begin_probing(struct ledger *ledger, uint64_t time_ns)
{
	if (!ledger->probing_ns || ledger->unprobed_ns > ledger->probing_ns)
		ledger->first_probing_ns = time_ns;
	ledger->probing_ns = time_ns;
	census_free(&ledger->fast);
	vec_each (delay, &ledger->delays)
		census_free(&(*delay)->census);
	forget_tasks(ledger);
}

static struct error *take_milestone(void *context, const struct milestone *milestone)
{
	struct ledger *ledger = context;

	switch (milestone->kind) {
	case MILESTONE_QUESTION:
		ledger->question = milestone->value;
		break;
	case MILESTONE_ROLE:
		vec_push(&ledger->roles, *milestone);
		break;
	case MILESTONE_RUN_END:
		ledger->runs++;
		if (!ledger->has_limit && ledger->waiting.count)
			settle_limit(ledger);
		break;
	case MILESTONE_LIMIT:
		ledger->limit_ns = milestone_time(milestone);
		ledger->has_limit = true;
		break;
	case MILESTONE_SAMPLING:
		ledger->timelines.tick_ns = milestone->value;
		ledger->percentile = MIN(milestone->last_probe, WHOLE_PERCENTILE);
		break;
	case MILESTONE_PROBING:
		begin_probing(ledger, milestone_time(milestone));
		break;
	default:
		*(milestone->kind == MILESTONE_PROBED ? &ledger->probed_ns : &ledger->unprobed_ns) =
			milestone_time(milestone);
	}
	return NULL;
}

struct findings_sink ledger_sink(struct ledger *ledger)
{
	ledger->timelines.catalog = ledger->catalog;
	return (struct findings_sink){ WANT_STACK | WANT_INSTRUCTIONS, take_event, .milestone = take_milestone,
				       .context = ledger };
}

static int compare_durations(const void *one, const void *other)
{
	return ORDER(part_total(((const struct account *)one)->ns), part_total(((const struct account *)other)->ns));
}

static int compare_totals(const void *one, const void *other)
{
	return ORDER((*(struct delay *const *)other)->total_ns, (*(struct delay *const *)one)->total_ns);
}

static size_t count_ended_alike(const struct delay *delay, const struct account *account)
{
	size_t alike = 0;

	for (const struct account *other = delay->examples; other < delay->examples + delay->example_count; other++)
		alike += other->rouser.interrupt == account->rouser.interrupt &&
			 text_equal(other->rouser.comm, account->rouser.comm) &&
			 text_equal(other->first.comm, account->first.comm);
	return alike;
}

/* Of the calls whose wait ended in the commonest way, the nearest to the median: any one may have met a bystander. */
static void put_typical_first(struct delay *delay)
{
	int middle = (int)delay->example_count / 2, best = middle;
	struct account typical;

	qsort(delay->examples, delay->example_count, sizeof(typical), compare_durations);
	for (int i = 0; i < (int)delay->example_count; i++) {
		size_t own = count_ended_alike(delay, &delay->examples[i]);
		size_t most = count_ended_alike(delay, &delay->examples[best]);

		if (own > most || (own == most && abs(i - middle) < abs(best - middle)))
			best = i;
	}
	typical = delay->examples[best];
	delay->examples[best] = delay->examples[0];
	delay->examples[0] = typical;
}

void ledger_conclude(struct ledger *ledger)
{
	if (!ledger->has_limit)
		settle_limit(ledger);
	vec_each (delay, &ledger->delays) {
		weigh(ledger, *delay);
		put_typical_first(*delay);
	}
	vec_sort(&ledger->delays, compare_totals);
}

void ledger_free(struct ledger *ledger)
{
	vec_each (each, &ledger->delays) {
		struct delay *delay = *each;

		drop_examples(delay);
		vec_each (stop, &delay->stops)
			passage_free(&stop->example);
		vec_free(&delay->stops);
		vec_free(&delay->spared);
		census_free(&delay->census);
		findings_free(&delay->findings);
		free(delay);
	}
	vec_each (account, &ledger->waiting)
		account_free(account);
	vec_free(&ledger->delays);
	vec_free(&ledger->waiting);
	vec_free(&ledger->roles);
	vec_free(&ledger->usual_ns);
	vec_free(&ledger->hot);
	census_free(&ledger->fast);
	timelines_free(&ledger->timelines);
	forget_tasks(ledger);
}
