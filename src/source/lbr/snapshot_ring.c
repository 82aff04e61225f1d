#include "source/lbr/snapshot_ring.h"

#include "base/text.h"
#include "source/lbr/snapshot_window.h"

static bool is_in(const struct site *site, const char *prefix)
{
	return site->symbol && starts_with(site->symbol->name, prefix);
}

static bool reads_ring(const struct site *site, bool by_interrupt)
{
	const char *const delivery[] = { arch.call_interrupt[0],	  arch.call_interrupt[1],
					 arch.call_interrupt[2],	  "generic_smp_call_function_single_interrupt",
					 "flush_smp_call_function_queue", "__flush_smp_call_function_queue" };

	for (size_t i = 0; by_interrupt && i < COUNT_OF(delivery); i++)
		if (is_in(site, delivery[i]))
			return true;
	return site->role == CODE_OWN_PROGRAM || is_in(site, "__bpf_prog_test_run_raw_tp") ||
	       is_in(site, "bpf_get_branch_snapshot");
}

/* Everything since the oldest sign of the reader is its doing. `steps` are newest first. */
static size_t count_own(const struct step *steps, size_t count, bool by_interrupt)
{
	size_t own = 0;

	for (size_t i = 0; i < count; i++) {
		if (reads_ring(&steps[i].from, by_interrupt) || reads_ring(&steps[i].to, by_interrupt))
			own = i + 1;
		if (is_in(&steps[i].to, arch.call_interrupt[0]) && site_is_start(&steps[i].to))
			break;
	}
	return own;
}

/* Copies of the oldest entry are padding, unless it is a loop that leads back to itself. */
static size_t count_unpadded(struct catalog *catalog, const struct perf_branch_entry *entries, size_t count)
{
	size_t distinct = without_repeats(entries, count);
	struct step oldest;

	if (distinct == count || !entries[count - 1].from)
		return distinct;
	oldest = step_from_entry(catalog, &entries[count - 1]);
	return runs_straight(catalog, &oldest.to, &oldest.from) ? count : distinct;
}

/* Newest first. Stops at padding, and at a stale entry where that shows. */
static size_t read_steps(struct catalog *catalog, const struct ring_snapshot *snapshot, struct step *steps)
{
	size_t valid = count_unpadded(catalog, snapshot->entries, MIN(snapshot->count, SNAPSHOT_MAX)), count = 0;

	for (size_t i = 0; i < valid && snapshot->entries[i].from; i++) {
		const struct perf_branch_entry *entry = &snapshot->entries[i];
		struct step step = step_from_entry(catalog, entry);

		if (entry->spec == PERF_BR_SPEC_WRONG_PATH)
			continue;
		if (!step.from.symbol && entry->type == PERF_BR_UNKNOWN)
			step.kind = BRANCH_UNKNOWN;
		if (snapshot->unbroken && count && step.to.symbol && steps[count - 1].from.symbol &&
		    !runs_straight(catalog, &step.to, &steps[count - 1].from))
			break;
		steps[count++] = step;
	}
	return count;
}

static bool is_wanted(const struct step *step, const struct branch_selection *wanted)
{
	if (!(in_kernel(step->to.address) ? wanted->kernel : wanted->user))
		return false;
	if (!wanted->kernel && in_kernel(step->from.address))
		return false;
	return step->kind == BRANCH_UNKNOWN || wanted->filter.kinds & BRANCH_BIT(step->kind);
}

struct ring_branches ring_from_snapshot(struct catalog *catalog, const struct ring_snapshot *snapshot,
					const struct branch_selection *wanted)
{
	struct step steps[SNAPSHOT_MAX];
	size_t count = read_steps(catalog, snapshot, steps);
	struct ring_branches ring = { .path.source = SOURCE_LBR,
				      .own = count_own(steps, count, snapshot->by_interrupt) };

	while (count > ring.own) {
		const struct step *step = &steps[--count];

		if (is_wanted(step, wanted))
			vec_push(&ring.path.branches, (struct branch){ .from = step->from.address,
								       .to = step->to.address,
								       .kind = step->kind,
								       .prediction = step->prediction,
								       .cycles = step->cycles });
		else
			ring.dropped++;
	}
	return ring;
}
