#include "analyze/slow/fork.h"

#include "analyze/cause/chain.h"

/* By how much the shares of slow and fast calls that go one way have to differ: to be named, and to be certain. */
#define TELLING_GAP 0.5
#define CLEAN_GAP 0.9
/* A later jump has to be better by this much than an earlier one. */
#define TIE 0.03
#define FAST_CALLS_MIN 5
#define SLOW_CALLS_FOR_CERTAINTY 2
#define STOPS_MAX 24

struct way_count {
	uint64_t calls, serial;
};

/* A function's start with `taken` stands for its being called. No location needs the highest bit but one. */
static uint64_t way_of(uint64_t address, bool taken)
{
	return address << 1 | taken;
}

static bool is_own_jump(const struct executed *executed)
{
	return !executed->depth && executed->instruction.flow == FLOW_JCC;
}

static bool is_own_call(const struct executed *executed)
{
	return !executed->depth &&
	       (executed->instruction.flow == FLOW_REL_CALL || executed->instruction.flow == FLOW_IND_CALL);
}

static bool is_pointer_call(const struct executed *executed)
{
	return !executed->depth && executed->taken && executed->taken->kind == BRANCH_IND_CALL;
}

void passage_of(const struct event *event, const struct findings *findings, bool keeps_path, struct passage *passage)
{
	const struct failure call = failure_view(event, ROLE_FAILED_CALL);
	const struct path *path = &findings->path;

	*passage = (struct passage){ event->probe->address, event->call->time_ns - event->call->duration_ns,
				     .end_ns = event->call->time_ns };
	vec_push(&passage->ways, way_of(passage->function, true));
	if (!findings->has_path)
		return;
	passage->is_whole =
		!event->hits.cut_short && (path->start || (path->branches.count && !path->branches.items[0].after_gap));
	vec_each (executed, &findings->instructions) {
		if (is_pointer_call(executed))
			vec_push(&passage->pointer_calls, executed->instruction.address);
		if (is_own_call(executed))
			vec_push(&passage->ways, way_of(executed->instruction.address, true));
		else if (is_own_jump(executed) &&
			 (executed->taken || (executed < vec_last(&findings->instructions) && !executed[1].after_gap)))
			vec_push(&passage->ways, way_of(executed->instruction.address, executed->taken));
	}
	if (!keeps_path)
		return;
	failure_keep(&passage->call, &call);
	findings_copy(&passage->findings, findings);
	for (size_t i = 0; i < event->hits.count && !event->hits.cut_short && !event->hits.resumed_at; i++)
		vec_push(&passage->hits, event->hits.hits[i]);
}

void passage_free(struct passage *passage)
{
	vec_free(&passage->ways);
	vec_free(&passage->pointer_calls);
	vec_free(&passage->hits);
	failure_free(&passage->call);
	findings_free(&passage->findings);
	*passage = (struct passage){ 0 };
}

void census_add(struct census *census, const struct passage *passage, uint64_t serial)
{
	vec_each (way, &passage->ways) {
		struct way_count *count = table_get(&census->by_way, *way) ?: xcalloc(1, sizeof(*count));

		table_put(&census->by_way, *way, count);
		count->calls += count->serial != serial;
		count->serial = serial;
	}
	vec_each (site, &passage->pointer_calls)
		addresses_add(&census->pointer_calls, *site);
	if (!passage->is_whole)
		addresses_add(&census->unseen, passage->function);
}

void census_free(struct census *census)
{
	table_each (slot, &census->by_way)
		free(slot->value);
	table_free(&census->by_way);
	vec_free(&census->pointer_calls);
	vec_free(&census->unseen);
	census->calls = 0;
}

static uint64_t count_of(const struct census *census, uint64_t way)
{
	const struct way_count *count = table_get(&census->by_way, way);

	return count ? MIN(count->calls, census->calls) : 0;
}

static double share_of(const struct census *census, uint64_t way)
{
	return (double)count_of(census, way) / (double)MAX(census->calls, 1);
}

static bool holds_site(const struct executed *executed, uint64_t site)
{
	return site - executed->instruction.address < executed->instruction.size;
}

/*
 * The instructions of an example that lead up to where its time went. Each loop that has no probes is a gap, and the
 * one nearest to the site stands for it.
 */
static size_t count_before_site(const struct stop *stop)
{
	const executed_vec *instructions = &stop->example.findings.instructions;
	size_t gap = instructions->count;
	uint64_t nearest = UINT64_MAX;

	for (size_t i = instructions->count; i-- > 0;) {
		const struct executed *executed = &instructions->items[i];
		uint64_t left_at = i ? executed[-1].instruction.address : 0;
		uint64_t distance = MAX(left_at, stop->site) - MIN(left_at, stop->site);

		if (!executed->depth && holds_site(executed, stop->site))
			return i;
		if (executed->after_gap && !executed->depth && i && distance <= nearest) {
			nearest = distance;
			gap = i - 1;
		}
	}
	return gap;
}

/* The position of the earliest of the jumps that part them best, or SIZE_MAX. Fast calls have to come there too. */
static size_t best_jump(const struct stop *stop, const struct census *slow, const struct census *fast, double *gap)
{
	size_t best = SIZE_MAX, end = count_before_site(stop);

	*gap = TELLING_GAP - TIE;
	for (size_t i = 0; i < end; i++) {
		const struct executed *executed = &stop->example.findings.instructions.items[i];
		uint64_t way = way_of(executed->instruction.address, executed->taken);
		double own = MIN(share_of(slow, way) - share_of(fast, way), share_of(fast, way ^ 1));

		if (is_own_jump(executed) && own > *gap + TIE) {
			*gap = own;
			best = i;
		}
	}
	return best;
}

static void explain_jump(struct catalog *catalog, const struct passage *example, size_t position,
			 struct findings *findings)
{
	struct event event = failure_event(&example->call);

	event.hits = (struct hit_span){ example->hits.items, .count = example->hits.count };
	findings_copy(findings, &example->findings);
	findings->has_why = true;
	why_at_jump(catalog, &event, &findings->instructions, position, &findings->why);
}

/* A compiler may copy a call through a pointer into both arms of a jump. */
static bool calls_by_pointer_elsewhere(const struct symbol *function, const struct census *slow,
				       const struct census *fast)
{
	vec_each (site, &fast->pointer_calls)
		if (*site - function->start < function->size &&
		    share_of(fast, way_of(*site, true)) - share_of(slow, way_of(*site, true)) >= TELLING_GAP)
			return true;
	return false;
}

/* Whether fast calls, too, make the call that leads to the slow place. */
static bool is_site_common(const struct stop *stop, const struct census *slow, const struct census *fast)
{
	vec_each (executed, &stop->example.findings.instructions)
		if (is_own_call(executed) && holds_site(executed, stop->site))
			return share_of(fast, way_of(executed->instruction.address, true)) >= TELLING_GAP ||
			       (is_pointer_call(executed) && calls_by_pointer_elsewhere(stop->function, slow, fast));
	return false;
}

const struct stop *fork_by_pointer(const stop_vec *stops, const struct census *slow, const struct census *fast)
{
	for (const struct stop *stop = stops->items; stop + 1 < stops->items + stops->count; stop++) {
		uint64_t next = way_of(stop[1].function->start, true);

		if (is_site_common(stop, slow, fast) && share_of(slow, next) - share_of(fast, next) >= CLEAN_GAP)
			return stop;
	}
	return NULL;
}

bool fork_find(struct catalog *catalog, const stop_vec *stops, const struct census *slow, const struct census *fast,
	       struct findings *findings, struct fork_count *count)
{
	if (fast->calls < FAST_CALLS_MIN || fork_by_pointer(stops, slow, fast))
		return false;
	for (size_t i = stops->count; i-- > 0;) {
		const struct passage *example = &stops->items[i].example;
		double gap;
		size_t position = best_jump(&stops->items[i], slow, fast, &gap);
		const struct executed *jump;
		uint64_t way;

		if (position == SIZE_MAX)
			continue;
		jump = &example->findings.instructions.items[position];
		way = way_of(jump->instruction.address, jump->taken);
		*count = (struct fork_count){ count_of(slow, way), slow->calls, count_of(fast, way), fast->calls };
		explain_jump(catalog, example, position, findings);
		gap = share_of(slow, way) - share_of(fast, way);
		if (gap < CLEAN_GAP || slow->calls < SLOW_CALLS_FOR_CERTAINTY) {
			findings->why.certain = false;
			findings->why.note = gap < CLEAN_GAP ? NOTE_PARTS_ROUGHLY : NOTE_ONE_SLOW_CALL;
		} else if (is_site_common(&stops->items[i], slow, fast)) {
			findings->why.certain = false;
			findings->why.note = NOTE_WAYS_REJOIN;
		}
		return true;
	}
	return false;
}

bool fork_is_unseen(const stop_vec *stops, const struct census *slow, const struct census *fast)
{
	vec_each (stop, stops)
		if (addresses_hold(&slow->unseen, stop->function->start) ||
		    addresses_hold(&fast->unseen, stop->function->start))
			return true;
	return false;
}

/* Where the example of a stop went on towards the slow place. */
static const struct symbol *callee_at(struct catalog *catalog, const struct stop *stop)
{
	const struct branch *last = NULL;

	vec_each (executed, &stop->example.findings.instructions)
		if (!executed->depth && executed->taken &&
		    (stop->site ? holds_site(executed, stop->site) : executed->taken->opaque))
			last = executed->taken;
	return last && last->to ? catalog_symbol(catalog, last->to) : NULL;
}

static bool is_stop(const stop_vec *stops, const struct symbol *function)
{
	vec_each (stop, stops)
		if (stop->function == function)
			return true;
	return false;
}

bool fork_add_missing_stop(struct catalog *catalog, stop_vec *stops, const struct census *fast)
{
	for (size_t i = 0; i + 1 < stops->count && stops->count < STOPS_MAX; i++) {
		const struct symbol *callee = callee_at(catalog, &stops->items[i]);

		if (!callee || is_stop(stops, callee) || catalog_refusal(catalog, callee) ||
		    share_of(fast, way_of(stops->items[i].function->start, true)) < TELLING_GAP ||
		    share_of(fast, way_of(stops->items[i + 1].function->start, true)) >= TELLING_GAP)
			continue;
		vec_push(stops, { 0 });
		memmove(stops->items + i + 2, stops->items + i + 1, (stops->count - i - 2) * sizeof(*stops->items));
		stops->items[i + 1] = (struct stop){ .function = callee };
		return true;
	}
	return false;
}
