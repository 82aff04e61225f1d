/* Random control flow is run by a simulator, which is the oracle for placement and replay together. */
#include "source/soft/probed_function.h"
#include "source/soft/replay.h"
#include "unit.h"

#define START 0xffffffff81000000
#define CALLER 0xffffffff82000000
#define CALLEE 0xffffffff81001000
#define RETURN_HOOK 0xffffffff83000000
#define NODES 60
#define STEPS_MAX 3000
#define ZERO_FLAG 0x40
#define IF_ZERO 4

struct run {
	struct node nodes[NODES];
	struct site_state sites[NODES];
	struct probed_function probed;
	vec(struct hit) hits;
	vec(struct branch) taken;
};

static uint32_t draw(uint64_t *seed, uint32_t limit)
{
	*seed = *seed * 6364136223846793005 + 1442695040888963407;
	return (*seed >> 33) % limit;
}

/* One fork in `refused` takes no probe, as a jump label does not; 0 for none. */
static void make_function(struct run *run, uint64_t *seed, uint32_t refused)
{
	*run = (struct run){
		.probed = { .graph = { START, 0, 0, NODES, run->nodes }, .sites = run->sites, .flow_is_known = true }
	};
	for (uint32_t i = 0; i < NODES; i++) {
		uint32_t dice = i + 1 < NODES ? draw(seed, 20) : 0;
		uint32_t jump = draw(seed, 5) && i + 1 < NODES ? i + 1 + draw(seed, NODES - i - 1) : draw(seed, NODES);
		struct node *node = &run->nodes[i];

		*node = (struct node){ START + 8 + i, 0, i + 1, NO_NODE, BRANCH_UNKNOWN, WATCH_NONE, 1, IF_ZERO };
		run->sites[i] = (struct site_state){ .possible = WATCH_PASSAGE, .reachable = true };
		if (dice > 7)
			continue;
		node->kind = !dice ? BRANCH_RETURN : dice == 1 ? BRANCH_REL_JMP : BRANCH_JCC;
		node->next = dice < 2 ? NO_NODE : node->next;
		node->jump = dice ? jump : NO_NODE;
		node->target = dice ? START + 8 + jump : 0;
		if (node->kind == BRANCH_JCC)
			run->sites[i].possible = refused && !draw(seed, refused) ? WATCH_NONE : WATCH_FLAGS;
	}
	probed_function_place_probes(&run->probed);
}

/* False if it does not return in time. */
static bool simulate(struct run *run, uint64_t *seed)
{
	uint32_t at = 0;

	vec_push(&run->hits, { NODES, 4096, CALLER });
	for (int step = 0; step < STEPS_MAX && at != NO_NODE; step++) {
		const struct node *node = &run->nodes[at];
		bool taken = node->kind == BRANCH_JCC ? draw(seed, 2) : node->kind != BRANCH_UNKNOWN;

		if (node->watch)
			vec_push(&run->hits, { at, 4000, taken ? ZERO_FLAG : 0 });
		if (taken)
			vec_push(&run->taken,
				 { .from = node->address, .to = node->target ?: CALLER, .kind = node->kind });
		at = taken ? node->jump : node->next;
	}
	return at == NO_NODE;
}

static void replay(struct run *run, bool cut_short, struct path *path)
{
	struct catalog *catalog = catalog_new();
	const struct event event = {
		.probe = &(struct probe){ .address = START },
		.call = &(struct call_record){ 0 },
		.hits = { run->hits.items, run->hits.count, 0, cut_short },
	};

	catalog_add_session(catalog, &(struct session){ .filter.kinds = BRANCH_ALL });
	catalog_add_symbol(catalog, &(struct symbol){ .name = "caller", .start = CALLER - 64, .size = 128 });
	assert_true(catalog_add_graph(catalog, &run->probed.graph));
	path_from_hits(catalog, &event, path);
	catalog_free(catalog);
}

/* Every branch was taken, in that order, and whatever is left out is marked. */
static void assert_truthful(const struct run *run, const struct path *path)
{
	size_t at = 0;

	vec_each (branch, &path->branches) {
		while (!path->complete && at < run->taken.count && run->taken.items[at].from != branch->from)
			at++;
		assert_in_range(at, 0, run->taken.count - 1);
		assert_int_equal(branch->from, run->taken.items[at].from);
		assert_int_equal(branch->to, run->taken.items[at++].to);
	}
	assert_true(path->complete ? at == run->taken.count : path->flaw != NULL);
}

/* Returns how many of the calls that returned were complete, in percent. */
static unsigned int check_many(uint32_t refused, bool cut_short)
{
	cleanup(path_free) struct path path = { 0 };
	unsigned int calls = 0, complete = 0;
	static struct run run;

	for (uint64_t round = 0, seed = 1; round < 3000; round++) {
		make_function(&run, &seed, refused);
		if (simulate(&run, &seed)) {
			run.hits.count = cut_short ? 1 + run.hits.count / 2 : run.hits.count;
			replay(&run, cut_short, &path);
			assert_truthful(&run, &path);
			calls++;
			complete += path.complete;
		}
		vec_free(&run.hits);
		vec_free(&run.taken);
	}
	assert_true(calls > 1000);
	return calls ? complete * 100 / calls : 0;
}

static void every_path_is_rebuilt_whole(void **state)
{
	assert_int_equal(check_many(0, false), 100);
}

static void forks_without_a_probe_give_gaps_and_no_wrong_edge(void **state)
{
	assert_in_range(check_many(4, false), 50, 99);
}

static void a_log_that_was_cut_is_never_complete(void **state)
{
	assert_int_equal(check_many(0, true), 0);
}

/* One call of a function that only returns, which the hits show `entries` times with a hooked return address. */
static void replay_hooked(size_t entries, struct path *path)
{
	struct node caller[] = { { START + 8, CALLEE, 1, NO_NODE, BRANCH_REL_CALL, WATCH_NONE, 5, 0 },
				 { START + 13, 0, NO_NODE, NO_NODE, BRANCH_RETURN, WATCH_NONE, 1, 0 } };
	struct node callee[] = { { CALLEE + 8, 0, NO_NODE, NO_NODE, BRANCH_RETURN, WATCH_NONE, 1, 0 } };
	const struct hit hits[] = { { 2, 4096, RETURN_HOOK }, { 4, 4000, RETURN_HOOK }, { 4, 4000, RETURN_HOOK } };
	struct catalog *catalog = catalog_new();
	const struct event event = {
		.probe = &(struct probe){ .address = START },
		.call = &(struct call_record){ 0 },
		.hits = { hits, 1 + entries },
	};

	catalog_add_session(catalog, &(struct session){ .filter.kinds = BRANCH_ALL });
	catalog_add_symbol(catalog, &(struct symbol){ .name = "return_to_handler", .start = RETURN_HOOK, .size = 64 });
	assert_true(catalog_add_graph(catalog, &(struct graph){ START, 0, 0, COUNT_OF(caller), .nodes = caller }));
	assert_true(catalog_add_graph(catalog, &(struct graph){ CALLEE, 3, 0, COUNT_OF(callee), .nodes = callee }));
	path_from_hits(catalog, &event, path);
	catalog_free(catalog);
}

static void a_callee_under_a_return_probe_is_shown_or_marked(void **state)
{
	cleanup(path_free) struct path path = { 0 };

	replay_hooked(1, &path);
	assert_true(path.complete);
	assert_int_equal(path.branches.count, 3);
	assert_int_equal(path.branches.items[1].to, START + 13);
	assert_int_equal(path.branches.items[2].to, 0);
	replay_hooked(2, &path);
	assert_false(path.complete);
	assert_int_equal(path.branches.count, 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_path_is_rebuilt_whole),
		cmocka_unit_test(forks_without_a_probe_give_gaps_and_no_wrong_edge),
		cmocka_unit_test(a_log_that_was_cut_is_never_complete),
		cmocka_unit_test(a_callee_under_a_return_probe_is_shown_or_marked),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
