/* Counting, which runs once for every entry of a file and so asks the catalog nothing that it can avoid. */
#include "analyze/path/entry.h"
#include "analyze/profile/tally.h"
#include "analyze/profile/turns.h"

#define FIRST_ROOM 1024

static inline struct profile_tally *slot_for(const struct profile *profile, uint64_t start, uint64_t from, uint64_t to)
{
	uint64_t hash = (start * 0x9e3779b97f4a7c15) ^ (from * 0xc2b2ae3d27d4eb4f) ^ (to * 0xff51afd7ed558ccd);

	for (size_t i = hash ^ (hash >> 32);; i++) {
		struct profile_tally *tally = &profile->tallies[i & (profile->tally_room - 1)];

		if ((tally->start == start && tally->branch.from == from && tally->branch.to == to) ||
		    !tally->branch.counts.taken)
			return tally;
	}
}

/* Keeps the table at most half full. */
static void make_room(struct profile *profile, size_t extra)
{
	while (2 * (profile->tally_count + extra) > profile->tally_room) {
		cleanup_free struct profile_tally *old = profile->tallies;
		size_t old_room = profile->tally_room;

		profile->tally_room = MAX(FIRST_ROOM, 2 * old_room);
		profile->tallies = xcalloc(profile->tally_room, sizeof(*old));
		for (size_t i = 0; i < old_room; i++)
			if (old[i].branch.counts.taken)
				*slot_for(profile, old[i].start, old[i].branch.from, old[i].branch.to) = old[i];
	}
}

/* Returns the branch if it is new, for the caller to set its kind. */
static inline struct profile_branch *count(struct profile *profile, uint64_t start, const struct branch *branch)
{
	struct profile_tally *tally = slot_for(profile, start, branch->from, branch->to);
	struct profile_counts *counts = &tally->branch.counts;

	counts->judged += branch->prediction != PREDICTION_UNKNOWN;
	counts->mispredicted += branch->prediction == MISPREDICTED;
	counts->timed += branch->cycles != 0;
	counts->cycles += branch->cycles;
	if (counts->taken++)
		return NULL;
	tally->start = start;
	tally->branch.from = branch->from;
	tally->branch.to = branch->to;
	profile->tally_count++;
	return &tally->branch;
}

static uint64_t *last_target(struct profile *profile, uint32_t cpu)
{
	uint64_t *target = table_get(&profile->last_targets, cpu);

	if (!target) {
		target = xcalloc(1, sizeof(*target));
		table_put(&profile->last_targets, cpu, target);
	}
	return target;
}

void profile_add_sample(struct profile *profile, const struct sample_record *sample)
{
	uint64_t *last = last_target(profile, sample->cpu);
	uint64_t start = sample->flags & SAMPLE_JOINS ? *last : 0;

	make_room(profile, sample->entry_count);
	for (size_t i = sample->entry_count; i--;) {
		const struct perf_branch_entry *entry = &sample_entries(sample)[i];
		struct branch branch = {
			.from = sample_locate(sample, entry->from),
			.to = sample_locate(sample, entry->to),
			.prediction = entry_prediction(entry),
			.cycles = entry->cycles,
		};
		struct profile_branch *added;

		if (entry->spec == PERF_BR_SPEC_WRONG_PATH)
			continue;
		added = count(profile, start, &branch);
		if (added)
			added->kind = branch_kind_of_type(entry->type);
		start = branch.to;
	}
	*last = start;
}

void profile_add_path(struct profile *profile, const struct path *path)
{
	uint64_t start = path->start;

	vec_each (branch, &path->branches) {
		struct profile_branch *added;

		make_room(profile, 1);
		/* The call into the function comes before its start. */
		added = count(profile, branch->after_gap || branch->depth < 0 ? 0 : start, branch);
		if (added)
			added->kind = branch->kind;
		start = branch_goes_on_at(branch);
	}
}

void profile_add_counted(struct profile *profile, const struct branch *branch, uint64_t times)
{
	struct profile_branch *counted;

	if (!times)
		return;
	make_room(profile, 1);
	count(profile, 0, branch);
	counted = &slot_for(profile, 0, branch->from, branch->to)->branch;
	counted->kind = branch->kind;
	counted->counts.taken += times - 1;
}

void profile_free(struct profile *profile)
{
	profile_turns_free(profile);
	table_each (slot, &profile->last_targets)
		free(slot->value);
	table_free(&profile->last_targets);
	free(take(profile->tallies));
	vec_free(&profile->branches);
	vec_free(&profile->functions);
	vec_free(&profile->levels);
}
