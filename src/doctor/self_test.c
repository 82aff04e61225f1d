#include "doctor/self_test.h"

#include <errno.h>
#include <inttypes.h>
#include <sched.h>
#include <unistd.h>

#include "analyze/path/entry.h"
#include "base/clock.h"
#include "base/text.h"
#include "doctor/self_test_code.h"
#include "doctor/self_test_match.h"
#include "event/branch_filter.h"
#include "host/provider.h"
#include "source/lbr/hold.h"
#include "source/lbr/lbr.h"
#include "source/sampling/reader.h"

/* The two ways to read the LBR. Each fills in a check, or gives the error that kept it from doing so. */

/* This process must be bound to one CPU of the check's kind of core. */
struct self_trial {
	struct host *host;
	const struct test_machine *machine;
	const struct known_code *code;
	struct arena *arena;
	struct branch_filter filter;
	bool checks_kinds;
};

/* Checks snapshots, with the events that a trace opens. */

/* An interrupt can fill the ring, so the first outcome to come this often counts. */
#define MAJORITY 3
/* A ring of this depth holds every kind of a path, whatever the thunks and the snapshot itself take up. */
#define AMPLE_DEPTH 16
/* A return through AMD's Safe RET. */
#define THUNK_ENTRIES_MAX 3

/* Of running each path once. */
struct attempt {
	const struct known_path *wrong; /* the first whose snapshot was, or NULL */
	struct comparison comparison;	/* of that one */
	uint32_t missing;		/* BRANCH_BIT() of the kinds that it failed to show */
	size_t agreed;
};

static bool is_right(const struct expectation *expectation, uint32_t depth, struct attempt *attempt)
{
	const struct comparison *comparison = &attempt->comparison;
	const struct branch_filter *wanted = &expectation->wanted;
	const uint32_t due = wanted->call_stack ? BRANCH_BIT(BRANCH_REL_CALL) : wanted->kinds;
	const bool fills_ring = wanted->kinds == BRANCH_ALL && expectation->path->branches.count > SNAPSHOT_MAX;
	const bool ran_out = fills_ring && comparison->reach + THUNK_ENTRIES_MAX > depth;

	/* The snapshot's own entries may leave too few for every kind, which then prove themselves under filters. */
	attempt->missing = ran_out ? 0 : due & expectation->path->shows & ~comparison->kinds;
	/* Drivers drop entries that the CPU marks invalid, so even a full ring may come short. */
	return !comparison->differs && !attempt->missing && (!fills_ring || comparison->reach > depth / 2);
}

/* Each path follows another, so what is stale in its snapshot is not its own. */
static struct error *make_attempt(const struct self_trial *trial, const struct lbr_setup *setup,
				  struct attempt *attempt)
{
	struct expectation expectation = { NULL, host_catalog(trial->host), trial->filter, setup->recorded,
					   trial->checks_kinds };
	struct lbr_sample snapshots[PATH_SAMPLED];
	struct error *error = NULL;

	*attempt = (struct attempt){ 0 };
	for (enum known_path_id id = 0; id < PATH_SAMPLED && !error; id++)
		error = known_code_run(trial->code, id, &snapshots[id]);
	for (enum known_path_id id = 0; id < PATH_SAMPLED && !error && !attempt->wrong; id++) {
		expectation.path = &trial->code->paths[id];
		compare_snapshot(&expectation, snapshots[id].entries, MAX(snapshots[id].size, 0) / BRANCH_ENTRY_SIZE,
				 &attempt->comparison);
		attempt->agreed += attempt->comparison.agreed;
		if (!is_right(&expectation, setup->depth, attempt))
			attempt->wrong = expectation.path;
	}
	return error;
}

/* Why a kind of branch cannot be seen on this machine although its LBR is sound, or NULL. */
static const char *excuse_for(const struct self_trial *trial, const struct lbr_setup *setup,
			      const struct attempt *attempt)
{
	if (attempt->comparison.differs || !attempt->missing)
		return NULL;
	if (setup->depth < AMPLE_DEPTH && attempt->comparison.agreed)
		return "the ring is too shallow to hold each kind of branch";
	if (attempt->missing == BRANCH_BIT(BRANCH_IND_CALL) && trial->machine->nameless_thunks &&
	    setup->recorded.kinds != BRANCH_ALL)
		return "the kernel's filter drops indirect calls that go through its ITS thunks";
	return NULL;
}

static void report_wrong(const struct self_trial *trial, const struct lbr_setup *setup, const struct attempt *attempt,
			 struct self_check *check)
{
	const struct comparison *comparison = &attempt->comparison;
	cleanup_buffer struct buffer detail = { 0 };

	check->detail = excuse_for(trial, setup, attempt);
	check->result = check->detail ? SELF_UNSUPPORTED : SELF_FAILED;
	if (check->detail)
		return;
	if (comparison->differs) {
		put_format(&detail, "known branch %zu from the newest is wrong", comparison->agreed + 1);
	} else if (attempt->missing) {
		put_text(&detail, "not recorded: ");
		branch_kinds_put(&detail, attempt->missing);
	} else {
		put_format(&detail, "the path ends after %zu of %u entries", comparison->reach, setup->depth);
	}
	check->detail = arena_strdup(trial->arena, buffer_text(&detail));
	comparison_describe(comparison, attempt->wrong, trial->arena, check);
}

static void report_right(const struct self_trial *trial, const struct lbr_setup *setup, size_t agreed, int spoiled,
			 struct self_check *check)
{
	cleanup_buffer struct buffer detail = { 0 };

	put_format(&detail, "%zu known branches %s", agreed, trial->checks_kinds ? "classified" : "in order");
	if (setup->recorded.kinds != trial->filter.kinds)
		put_text(&detail, ", via thunks");
	if (spoiled)
		put_format(&detail, "; %d of %d tries differed", spoiled, MAJORITY + spoiled);
	check->result = SELF_OK;
	check->detail = arena_strdup(trial->arena, buffer_text(&detail));
}

static struct error *check_snapshots(const struct self_trial *trial, struct self_check *check)
{
	struct lbr *lbr = NULL;
	struct error *error = lbr_open(trial->host, trial->filter, &lbr);
	struct attempt attempt;
	int right = 0, wrong = 0;
	size_t agreed = 0;

	while (!error && right < MAJORITY && wrong < MAJORITY) {
		error = make_attempt(trial, lbr_setup(lbr), &attempt);
		if (attempt.wrong) {
			wrong++;
		} else {
			right++;
			agreed += attempt.agreed;
		}
	}
	if (!error && right == MAJORITY)
		report_right(trial, lbr_setup(lbr), agreed, wrong, check);
	else if (!error)
		report_wrong(trial, lbr_setup(lbr), &attempt, check);
	lbr_close(lbr);
	return error;
}

static struct error *check_rebuilding(const struct self_trial *trial, struct self_check *check)
{
	const struct known_path *path = &trial->code->paths[PATH_ROUNDS];
	struct lbr *lbr = NULL;
	struct error *error = lbr_open_for_rebuilding(trial->host, &lbr);
	struct rebuilt_tally tally = { 0 };

	for (int attempt = 0; !error && attempt < MAJORITY; attempt++) {
		struct lbr_sample snapshot = { 0 };

		error = known_code_run(trial->code, PATH_ROUNDS, &snapshot);
		compare_rebuilt(host_catalog(trial->host), path, snapshot.entries,
				MAX(snapshot.size, 0) / BRANCH_ENTRY_SIZE, &tally);
	}
	lbr_close(lbr);
	check->result = tally.right && !tally.wrong ? SELF_OK : SELF_FAILED;
	if (tally.wrong)
		check->detail = arena_printf(trial->arena, "%zu stretches were not rebuilt as they ran", tally.wrong);
	else
		check->detail = arena_printf(trial->arena, "%zu known branches rebuilt from the code", tally.right);
	return error;
}

/* Checks samples, with the events and the reader of `record --continuous`. */

/* A burst spans several ticks, since the kernel throttles sampling until the next. The ring holds all of one. */
#define BURST_NS (20 * NS_PER_MS)
#define RING_SIZE (2 << 20)
#define BURSTS_MAX 50
#define ENOUGH_RUNS 8
/* Not every interrupt can be told from the entries. */
#define RIGHT_PER_WRONG 10

struct sampling {
	struct sampling_events events;
	struct sampling_reader reader;
	struct expectation expectation;
	struct sample_tally tally;
};

static struct error *take_record(void *context, const struct record *record)
{
	struct sampling *sampling = context;
	const struct sample_record *sample = record->bytes;

	if (record->type == RECORD_SAMPLE)
		compare_sample(&sampling->expectation, sample_entries(sample), sample->entry_count, &sampling->tally);
	return NULL;
}

static struct error *hold_nothing_back(void *context)
{
	(void)context;
	return NULL;
}

/* The events are off while the samples are read, or the reading would be all that they show. */
static struct error *sample_burst(const struct self_trial *trial, struct sampling *sampling)
{
	struct error *error;
	uint64_t end_ns;

	sampling_events_start(&sampling->events);
	end_ns = monotonic_ns() + BURST_NS;
	do
		error = known_code_run(trial->code, PATH_SAMPLED, NULL);
	while (!error && monotonic_ns() < end_ns);
	if (sampling_events_stop(&sampling->events).was_displaced && !error)
		error = error_fix(error_os(EBUSY, "another perf user took the LBR or every counter"),
				  "stop it and try again");
	return error ?: sampling_read(&sampling->reader);
}

static bool has_too_many_wrong(const struct sample_tally *tally)
{
	return tally->wrong * RIGHT_PER_WRONG > tally->right;
}

static bool is_decided(const struct sample_tally *tally)
{
	return (has_too_many_wrong(tally) ? tally->wrong : tally->right) >= ENOUGH_RUNS;
}

static void report(const struct self_trial *trial, const struct sampling *sampling, struct self_check *check)
{
	const struct sample_tally *tally = &sampling->tally;
	const struct summary *summary = &sampling->reader.summary;
	const size_t runs = tally->right + tally->wrong;

	check->result = SELF_FAILED;
	if (has_too_many_wrong(tally)) {
		check->detail =
			arena_printf(trial->arena, "%zu of %zu stretches of the path are wrong", tally->wrong, runs);
		comparison_describe(&tally->first_wrong, sampling->expectation.path, trial->arena, check);
	} else if (runs < ENOUGH_RUNS) {
		check->detail = arena_printf(trial->arena,
					     "only %zu stretches of the path in %" PRIu64 " samples (%" PRIu64
					     " lost, throttled %" PRIu64 " times)",
					     runs, summary->events, summary->lost, summary->throttled);
	} else {
		check->result = SELF_OK;
		check->detail = arena_printf(trial->arena, "%zu of %zu stretches in order, from %" PRIu64 " samples",
					     tally->right, runs, summary->events);
	}
}

static struct error *check_samples(const struct self_trial *trial, struct self_check *check)
{
	struct catalog *catalog = host_catalog(trial->host);
	uint64_t self = getpid();
	const struct task_filter whom = { .pids = { &self, 1, 1 } };
	struct sampling sampling = { 0 };
	const struct record_sink sink = { take_record, hold_nothing_back, &sampling };
	struct error *error;

	sampling.reader = (struct sampling_reader){ .events = &sampling.events,
						    .sink = &sink,
						    .catalog = catalog,
						    .possible_kinds = branch_possible_kinds,
						    .wanted_kinds = trial->filter.kinds };
	error = sampling_events_open(&sampling.events, trial->host, &whom, trial->filter, RING_SIZE)
			?: mappings_open(trial->host, false, &sampling.reader.mappings);
	sampling.expectation =
		(struct expectation){ &trial->code->paths[PATH_SAMPLED], catalog, trial->filter, trial->filter, false };
	for (int burst = 0; !error && burst < BURSTS_MAX && !is_decided(&sampling.tally); burst++)
		error = sample_burst(trial, &sampling);
	if (!error)
		report(trial, &sampling, check);
	sampling_events_close(&sampling.events);
	mappings_close(sampling.reader.mappings);
	sampling_reader_free(&sampling.reader);
	return error;
}

/* The other checks of snapshots would only repeat what this one says if it does not pass. */
#define BASIC_CHECK "snapshot"

static const struct check_spec {
	const char *name;
	const char *filter; /* a word of --branch-filter */
	__typeof__(check_snapshots) *run;
	bool checks_kinds;
} specs[] = {
	{ BASIC_CHECK, "any", check_snapshots, false },
	{ "kinds", "any", check_snapshots, true },
	{ "filter_cond", "cond", check_snapshots, false },
	{ "filter_call", "call", check_snapshots, false },
	{ "filter_any_call", "any_call", check_snapshots, false },
	{ "filter_any_return", "any_return", check_snapshots, false },
	{ "filter_ind_call", "ind_call", check_snapshots, false },
	{ "filter_ind_jump", "ind_jump", check_snapshots, false },
	{ "call_stack", "call_stack", check_snapshots, false },
	{ "rebuilding", "cond", check_rebuilding, false },
	{ "sampling", "any", check_samples, false },
	{ "sampling_cond", "cond", check_samples, false },
};

static void conclude(struct self_test *test, struct self_check *check, enum self_result result, struct error *error)
{
	check->result = result;
	check->detail = error_to_text(error, &test->arena);
}

static enum self_result result_of(const struct error *error)
{
	switch (error->code) {
	case EOPNOTSUPP:
	case ENOENT:
	case ENOSYS:
		return SELF_UNSUPPORTED;
	case EPERM:
	case EACCES:
	case EBUSY:
	case EMFILE:
	case ENOMEM:
		return SELF_NOT_RUN;
	default:
		return SELF_FAILED;
	}
}

/* A held ring that records more would serve a trace, but says nothing about the filter. */
static struct error *check_not_held(struct host *host, struct branch_filter filter)
{
	const struct lbr_request own = lbr_request_for(filter, cpus_use_indirect_thunks(host));
	struct lbr_request shared = own;
	struct error *conflict = lbr_hold_share(host, &shared);
	const bool is_held = conflict || shared.recorded.kinds != own.recorded.kinds;

	error_free(conflict);
	return is_held ? error_fix(error_new("the LBR is held"), "run 'lbrtrace lbr disable'") : NULL;
}

/* Their drivers accept the filter and then record nothing. */
static bool ignores_call_filter(const struct core_kind *core)
{
	return text_equal(core->name, "nehalem") || text_equal(core->name, "westmere") ||
	       text_equal(core->name, "silvermont");
}

static struct error *find_lack(const struct pmu *pmu, const struct check_spec *spec, const struct core_kind *core)
{
	if (text_equal(spec->filter, "call") && ignores_call_filter(core))
		return error_new("this CPU has no filter for direct calls");
	return spec->run != check_samples ? lbr_absence(pmu) : NULL;
}

static void run_check(struct self_test *test, struct self_trial *trial, const struct check_spec *spec,
		      struct self_check *check)
{
	const char *word = spec->filter;
	struct error *error = find_lack(&test->machine.pmu, spec, check->core);

	if (error) {
		conclude(test, check, SELF_UNSUPPORTED, error);
		return;
	}
	trial->checks_kinds = spec->checks_kinds;
	error = branch_filter_parse(&(string_vec){ &word, 1, 1 }, &trial->filter)
			?: check_not_held(trial->host, trial->filter);
	if (error) {
		conclude(test, check, SELF_NOT_RUN, error);
		return;
	}
	error = spec->run(trial, check);
	if (error)
		conclude(test, check, result_of(error), error);
}

static bool move_to(const struct core_kind *core, uint32_t *cpu)
{
	vec_each (candidate, &core->cpus) {
		cleanup_free cpu_set_t *only = xcalloc(1, CPU_ALLOC_SIZE(*candidate + 1));

		*cpu = *candidate;
		CPU_SET_S(*cpu, CPU_ALLOC_SIZE(*cpu + 1), only);
		if (!sched_setaffinity(0, CPU_ALLOC_SIZE(*cpu + 1), only))
			return true;
	}
	return false;
}

static void test_core(struct self_test *test, struct self_trial *trial, const struct core_kind *core)
{
	enum self_result basic = SELF_OK;
	uint32_t cpu;

	if (!move_to(core, &cpu)) {
		vec_push(&test->checks, { .name = "setup",
					  .core = core,
					  .result = SELF_NOT_RUN,
					  .detail = "no such CPU is online and in this cpuset" });
		return;
	}
	for (const struct check_spec *spec = specs; spec < specs + COUNT_OF(specs); spec++) {
		struct self_check *check = vec_push(&test->checks, { .name = spec->name, .core = core });

		log_debug(trial->host->log, "self-test: %s on CPU %u", spec->name, cpu);
		if (spec->run != check_samples && (basic == SELF_FAILED || basic == SELF_UNSUPPORTED)) {
			check->result = basic == SELF_FAILED ? SELF_NOT_RUN : basic;
			check->detail = "it needs snapshots that are right";
			continue;
		}
		run_check(test, trial, spec, check);
		if (text_equal(spec->name, BASIC_CHECK))
			basic = check->result;
	}
}

static void test_cores(struct self_test *test, struct host *host)
{
	struct known_code code;
	struct self_trial trial = { .host = host, .machine = &test->machine, .code = &code, .arena = &test->arena };
	struct error *error = known_code_open(&code, host);
	cpu_set_t before;
	const bool can_restore = !sched_getaffinity(0, sizeof(before), &before);

	if (error) {
		conclude(test, vec_push(&test->checks, { .name = "setup" }), SELF_NOT_RUN, error);
	} else {
		vec_each (core, &test->machine.cores)
			test_core(test, &trial, core);
	}
	if (can_restore)
		(void)sched_setaffinity(0, sizeof(before), &before);
	known_code_close(&code);
}

static enum self_verdict verdict_of(const struct self_test *test)
{
	bool is_complete = test->checks.count;

	vec_each (check, &test->checks) {
		if (check->result == SELF_FAILED)
			return VERDICT_FAILED;
		if (check->result == SELF_NOT_RUN || (check->result != SELF_OK && text_equal(check->name, BASIC_CHECK)))
			is_complete = false;
	}
	return is_complete ? VERDICT_PASSED : VERDICT_INCOMPLETE;
}

void self_test_run(struct self_test *test, struct host *host)
{
	test_machine_describe(&test->machine, host, &test->arena);
	if (!test->machine.pmu.depth) {
		conclude(test, vec_push(&test->checks, { .name = "lbr" }), SELF_UNSUPPORTED,
			 lbr_absence(&test->machine.pmu));
		test->verdict = VERDICT_NO_LBR;
		return;
	}
	test_cores(test, host);
	test->verdict = verdict_of(test);
}

void self_test_free(struct self_test *test)
{
	vec_each (check, &test->checks) {
		vec_free(&check->expected);
		vec_free(&check->seen);
	}
	vec_free(&test->checks);
	test_machine_free(&test->machine);
	arena_free(&test->arena);
}
