/* Short cycles are folded first, each into one item, so that an outer loop is a cycle of few items in its turn. */
#include "analyze/path/fold.h"

#include "base/table.h"

#define TURNS_MIN 3
#define PERIOD_MAX 729
/* Bounds the work for each item. A turn is still found if any of its items recurs no more often than this in it. */
#define CANDIDATES_MAX 16

struct item {
	uint64_t key;
	size_t first;	 /* its first step */
	size_t distance; /* to the next item with this key, or 0 */
};

struct loop {
	size_t first, length, turns; /* `length` is that of one turn, in steps */
};

typedef vec(struct item) item_vec;
typedef vec(struct loop) loop_vec;

static void link_items(item_vec *items)
{
	cleanup(table_free) struct table latest = { 0 };

	vec_each (item, items) {
		struct item *before = table_get(&latest, item->key);

		item->distance = 0;
		if (before)
			before->distance = (size_t)(item - before);
		table_put(&latest, item->key, item);
	}
}

static size_t count_turns(const struct item *items, size_t count, size_t period)
{
	size_t turns = 1;

	for (size_t i = period; i < count && items[i].key == items[i - period].key; i++)
		turns += i + 1 == (turns + 1) * period;
	return turns;
}

/* Of the shortest cycle that starts at the first item; 0 if there is none. */
static size_t find_period(const struct item *items, size_t count, size_t limit, size_t *turns)
{
	size_t period = 0;

	for (int tries = 0; tries < CANDIDATES_MAX && items[period].distance; tries++) {
		period += items[period].distance;
		if (period > limit || period * TURNS_MIN > count)
			break;
		/* Where turns differ, the last item is the likeliest to tell. */
		if (items[period - 1].key != items[TURNS_MIN * period - 1].key)
			continue;
		*turns = count_turns(items, count, period);
		if (*turns >= TURNS_MIN)
			return period;
	}
	return 0;
}

/* Returns whether it found a loop. */
static bool fold_once(item_vec *items, size_t limit, loop_vec *loops)
{
	size_t kept = 0, count = items->count;

	for (size_t next = 0; next < count;) {
		const struct item *start = &items->items[next];
		size_t turns = 0, period = find_period(start, count - next, limit, &turns);
		struct item item = *start;

		if (period) {
			vec_push(loops, (struct loop){ start->first, start[period].first - start->first, turns });
			item.key = fold_key(period, turns);
			for (size_t i = 0; i < period; i++)
				item.key = fold_key(item.key, start[i].key);
		}
		items->items[kept++] = item;
		next += period ? period * turns : 1;
	}
	items->count = kept;
	return kept < count;
}

/* In the order of their headings: an outer loop comes before an inner one that starts with it. */
static int compare_loops(const void *left, const void *right)
{
	const struct loop *a = left, *b = right;

	return a->first != b->first ? ORDER(a->first, b->first) : ORDER(b->length, a->length);
}

static void find_loops(const u64_vec *keys, loop_vec *loops)
{
	cleanup_vec item_vec items = { 0 };

	for (size_t i = 0; i < keys->count; i++)
		vec_push(&items, (struct item){ .key = keys->items[i], .first = i });
	link_items(&items);
	for (size_t limit = 1; limit <= PERIOD_MAX; limit *= TURNS_MIN)
		while (fold_once(&items, limit, loops))
			link_items(&items);
	vec_sort(loops, compare_loops);
}

struct folded fold_steps(const u64_vec *keys)
{
	cleanup_vec loop_vec loops = { 0 }, open = { 0 };
	struct folded folded = { 0 };
	size_t next = 0;

	find_loops(keys, &loops);
	for (size_t step = 0; step < keys->count;) {
		for (; next < loops.count && loops.items[next].first <= step; next++) {
			if (loops.items[next].first < step)
				continue;
			vec_push(&folded.rows, (struct fold_row){ step, loops.items[next].turns, open.count });
			vec_push(&open, loops.items[next]);
		}
		folded.levels = MAX(folded.levels, open.count);
		vec_push(&folded.rows, (struct fold_row){ step++, 0, open.count });
		for (; open.count && step == vec_last(&open)->first + vec_last(&open)->length; open.count--)
			step += vec_last(&open)->length * (vec_last(&open)->turns - 1);
	}
	return folded;
}
