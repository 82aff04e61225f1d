#include "source/lbr/lbr.h"

#include <errno.h>
#include <inttypes.h>

#include "source/lbr/hold.h"
#include "source/lbr/proof.h"
#include "source/lbr/snapshot.h"
#include "source/lbr/toll.h"
#include "source/source.h"

struct lbr {
	struct source source;
	struct host *host;
	struct lbr_request request;
	struct lbr_setup setup;
	fd_vec events; /* by CPU number */
	bool rebuilds, has_warned;
};

/* An event whose CPU went offline stays dead when the CPU comes back: its clock stands still. */
static bool is_running(int event)
{
	uint64_t before, after;

	return event >= 0 && lbr_event_read(event, &before) && lbr_event_read(event, &after) && after != before;
}

static struct error *keep_running(struct lbr *lbr, uint32_t cpu)
{
	uint64_t enabled_ns;
	int *event;

	while (lbr->events.count <= cpu)
		vec_push(&lbr->events, -1);
	event = &lbr->events.items[cpu];
	if (is_running(*event))
		return NULL;
	close_indirect(event);
	*event = lbr_event_open(&lbr->request, cpu);
	if (*event == -ENODEV) /* it went offline since the list was read */
		return NULL;
	if (*event < 0)
		return lbr_open_error(lbr->host, &lbr->request, cpu, -*event);
	if (!lbr_event_read(*event, &enabled_ns))
		return lbr_conflict(cpu);
	log_debug(lbr->host->log, "LBR on for CPU %u, branch_sample_type %#" PRIx64, cpu, lbr->request.sample_type);
	return NULL;
}

static struct error *cover_online_cpus(struct lbr *lbr, bool stop_at_error)
{
	cleanup_vec cpu_vec online = { 0 };
	struct error *error = cpus_online(lbr->host, &online);

	vec_each (cpu, &online) {
		if (error && stop_at_error)
			break;
		error = error_first(error, keep_running(lbr, *cpu));
	}
	return error;
}

static struct error *open_with(struct host *host, struct lbr_request request, struct lbr **lbr)
{
	struct lbr *opened = xcalloc(1, sizeof(*opened));
	struct pmu pmu = pmu_describe(host);
	struct error *error;

	opened->source.kind = &lbr_source;
	opened->host = host;
	opened->request = request;
	error = lbr_hold_share(host, &opened->request);
	opened->setup =
		(struct lbr_setup){ .kind = pmu.kind, .hybrid = pmu.hybrid, .recorded = opened->request.recorded };
	if (!error)
		error = cover_online_cpus(opened, true);
	if (!error)
		error = lbr_prove(host, &pmu, &opened->setup.depth);
	if (error) {
		lbr_close(opened);
		return error;
	}
	*lbr = opened;
	return NULL;
}

struct error *lbr_open(struct host *host, struct branch_filter wanted, struct lbr **lbr)
{
	return open_with(host, lbr_request_for(wanted, cpus_use_indirect_thunks(host)), lbr);
}

/* What goes through a retpoline is not worth the returns that it would take to see it. */
struct error *lbr_open_for_rebuilding(struct host *host, struct lbr **lbr)
{
	struct error *error =
		open_with(host, lbr_request_for((struct branch_filter){ .kinds = BRANCH_UNTOLD }, false), lbr);

	if (!error || (error->code != EBUSY && error->code != EOPNOTSUPP))
		return error;
	/* Another user of perf may share a ring that records everything, and some CPUs have no filter. */
	error_free(error);
	return lbr_open(host, (struct branch_filter){ .kinds = BRANCH_ALL }, lbr);
}

const struct lbr_setup *lbr_setup(const struct lbr *lbr)
{
	return &lbr->setup;
}

struct lbr_setup lbr_setup_on_offer(struct host *host, struct branch_filter wanted)
{
	struct lbr_setup setup = { 0 };
	struct lbr *lbr = NULL;

	error_free(lbr_open(host, wanted, &lbr));
	if (lbr)
		setup = lbr->setup;
	lbr_close(lbr);
	return setup;
}

/* Opens events on CPUs that came online, and says once if one has lost the ring to another user. */
static void maintain(struct source *source)
{
	struct lbr *lbr = (struct lbr *)source;
	struct error *error = cover_online_cpus(lbr, false);

	if (error && !lbr->has_warned) {
		lbr->has_warned = true;
		log_error(lbr->host->log, take(error), "branches may be missing or wrong from now on");
	}
	error_free(error);
}

void lbr_close(struct lbr *lbr)
{
	if (!lbr)
		return;
	vec_each (event, &lbr->events)
		close_indirect(event);
	vec_free(&lbr->events);
	free(lbr);
}

/* It is set to record the kernel only. */
static bool suits(const struct match *match)
{
	return !match->is_implied && match->probe.kind != PROBE_USER_FUNCTION;
}

/* Under a filter a hook takes an entry or two, so only a ring that records everything is measured. */
static struct error *check_room(const struct lbr *lbr, const struct path_request *request)
{
	uint32_t depth = lbr->setup.depth, spent = 0;
	struct error *error = lbr_measure_toll(lbr->host, &lbr->setup, !request->ends_at_entries, &spent);

	if (error) {
		log_debug(lbr->host->log, "%s", error->message);
		error_free(error);
		return NULL;
	}
	log_debug(lbr->host->log, "a hook takes %u of the LBR's %u entries", spent, depth);
	if (spent < depth)
		return NULL;
	error = error_fix(error_new("with every kind of branch recorded, the tracer's own fill all %u entries", depth),
			  "trace exits, without --branch-filter any and without a ring held by 'lbrtrace lbr'");
	if (request->source == SOURCE_AUTO)
		return error;
	log_error(lbr->host->log, error, "paths will be empty");
	return NULL;
}

static struct error *open_source(struct host *host, const struct path_request *request, struct source **source)
{
	struct lbr *lbr = NULL;
	struct error *error = request->needs_raw_lbr ? lbr_open(host, request->branch_filter, &lbr)
						     : lbr_open_for_rebuilding(host, &lbr);

	if (!error && lbr->setup.recorded.kinds == BRANCH_ALL)
		error = check_room(lbr, request);
	if (error) {
		lbr_close(lbr);
		return error;
	}
	lbr->rebuilds = lbr_is_rebuilt(request->branch_filter, lbr->setup.recorded);
	*source = &lbr->source;
	return NULL;
}

static struct error *cover(struct source *source, const target_vec *targets, struct arena *arena)
{
	const struct lbr *lbr = (const struct lbr *)source;

	vec_each (target, targets) {
		struct attachment way = *(*target)->attachment;

		if (way.source || (*target)->match->probe.kind == PROBE_USER_FUNCTION)
			continue;
		way.source = SOURCE_LBR;
		way.marks_entry = lbr->rebuilds;
		target_reattach(*target, way, arena);
	}
	return NULL;
}

static void introduce(const struct source *source, struct session *session)
{
	session->lbr = ((const struct lbr *)source)->setup;
}

static void describe(const struct source *source, size_t probe_count, struct buffer *out)
{
	(void)probe_count;
	put_format(out, "from LBR (%u entries)", ((const struct lbr *)source)->setup.depth);
}

static void close_source(struct source *source)
{
	lbr_close((struct lbr *)source);
}

static bool decode(struct catalog *catalog, const struct event *event, struct path *path)
{
	if (event->call->flags & CALL_HAS_SNAPSHOT)
		path_from_snapshot(catalog, event, path);
	return event->call->flags & CALL_HAS_SNAPSHOT;
}

/* Opening it proves it, and for that it has to run, so there is nothing left to arm. */
const struct source_kind lbr_source = {
	.id = SOURCE_LBR,
	.suits = suits,
	.open = open_source,
	.cover = cover,
	.introduce = introduce,
	.describe = describe,
	.maintain = maintain,
	.close = close_source,
	.decode = decode,
};
