#include "analyze/cause/hunt.h"

#include "analyze/cause/chain.h"

#define SETS_MAX 32
#define ROUNDS 24

void hunt_take(struct hunt *hunt, const struct why *why)
{
	u64_vec set = { 0 };

	if (why->note != NOTE_BREAKPOINTS_ELSEWHERE) {
		hunt->answers++;
		vec_each (suspect, &why->suspects) {
			vec_remove(&hunt->found, *suspect);
			vec_push(&hunt->found, *suspect);
		}
		return;
	}
	if (why->watched != hunt->function)
		return;
	hunt->is_in_vain = !why->suspects.count;
	if (hunt->is_in_vain)
		return;
	if (hunt->open_sets.count == SETS_MAX) {
		vec_free(hunt->open_sets.items);
		memmove(hunt->open_sets.items, hunt->open_sets.items + 1, --hunt->open_sets.count * sizeof(set));
	}
	vec_assign(&set, &why->suspects);
	vec_push(&hunt->open_sets, set);
}

static bool is_explained(const struct hunt *hunt, const u64_vec *set)
{
	vec_each (found, &hunt->found)
		if (addresses_hold(set, *found))
			return true;
	return false;
}

bool hunt_is_open(const struct hunt *hunt)
{
	vec_each (set, &hunt->open_sets)
		if (!is_explained(hunt, set))
			return true;
	return hunt->function && (!hunt->answers || hunt->is_in_vain);
}

bool hunt_suspects(const struct hunt *hunt, uint64_t address)
{
	vec_each (set, &hunt->open_sets)
		if (!is_explained(hunt, set) && addresses_hold(set, address))
			return true;
	return !hunt->open_sets.count && !hunt->is_in_vain;
}

/*
 * Each call is shared among its suspects by their weights, which then become the sums of their shares. The weight goes
 * to the fewest suspects that explain all calls, so causes that alternate each keep theirs.
 */
static size_t reweigh(const struct hunt *hunt, const suspect_vec *suspects, double *weights)
{
	cleanup_free double *shares = xcalloc(suspects->count + 1, sizeof(*shares));
	size_t calls = 0;

	vec_each (set, &hunt->open_sets) {
		double sum = 0;

		if (is_explained(hunt, set))
			continue;
		for (size_t i = 0; i < suspects->count; i++)
			sum += addresses_hold(set, suspects->items[i].address) ? weights[i] : 0;
		for (size_t i = 0; sum > 0 && i < suspects->count; i++)
			shares[i] += addresses_hold(set, suspects->items[i].address) ? weights[i] / sum : 0;
		calls++;
	}
	for (size_t i = 0; calls && i < suspects->count; i++)
		weights[i] = shares[i] / (double)calls;
	return calls;
}

void hunt_weigh(const struct hunt *hunt, const suspect_vec *suspects, double *weights)
{
	size_t rounds = 0;

	for (size_t i = 0; i < suspects->count; i++)
		weights[i] = 1 / (double)suspects->count;
	while (rounds < ROUNDS && reweigh(hunt, suspects, weights))
		rounds++;
	for (size_t i = 0; !rounds && hunt->found.count && i < suspects->count; i++)
		weights[i] = addresses_hold(&hunt->found, suspects->items[i].address);
}

void hunt_reset(struct hunt *hunt, const struct symbol *function)
{
	vec_each (set, &hunt->open_sets)
		vec_free(set);
	vec_free(&hunt->open_sets);
	vec_free(&hunt->found);
	*hunt = (struct hunt){ function, .result = hunt->result };
}
