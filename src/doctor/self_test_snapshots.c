/* Checks snapshots, with the events that a trace opens. */
#include "doctor/self_test_checks.h"
#include "doctor/self_test_match.h"
#include "event/branch_filter.h"
#include "host/provider.h"
#include "source/lbr/lbr.h"

/* An interrupt can fill the ring, so the first outcome to come this often counts. */
#define MAJORITY 3
/* A ring of this depth holds every kind of a path, whatever the thunks and the snapshot itself take up. */
#define AMPLE_DEPTH 16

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

	attempt->missing = due & expectation->path->shows & ~comparison->kinds;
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

struct error *check_snapshots(const struct self_trial *trial, struct self_check *check)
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
