#include "render/event/tree.h"
#include "toy_kernel.h"
#include "unit.h"

#include <errno.h>

struct scene {
	struct catalog *catalog;
	struct pending_trees pending;
	struct field result;
	struct probe root, callee;
	tree_vec tree;
	int64_t payload; /* the root's */
};

static int open_scene(void **state)
{
	static const struct hop hops[] = { { PERF_BR_CALL, TRACED + 0x10, CALLEE },
					   { PERF_BR_CALL, TRACED + 0x20, UNLOCK },
					   { PERF_BR_CALL, TRACED + 0x30, RETPOLINE },
					   { 0 } };
	struct scene *scene = *state = xcalloc(1, sizeof(*scene));

	scene->catalog = toy_kernel(hops);
	scene->result = (struct field){ "retval", type_integer(8, true), .role = FIELD_RESULT };
	scene->root = (struct probe){
		1, .name = "traced", .address = TRACED, .payload_size = 8, .fields = &scene->result, .field_count = 1
	};
	scene->callee = scene->root;
	scene->callee.id = 2;
	scene->callee.name = "callee";
	scene->callee.address = CALLEE;
	return 0;
}

static int close_scene(void **state)
{
	struct scene *scene = *state;

	pending_free(&scene->pending);
	vec_free(&scene->tree);
	catalog_free(scene->catalog);
	free(scene);
	return 0;
}

static void end_callee(struct scene *scene, struct tree_place place, int64_t result, uint64_t caller)
{
	const struct call_record call = { .duration_ns = 100, .caller = caller };

	pending_add(&scene->pending,
		    &(struct event){ &scene->callee, &call, (const uint8_t *)&result, .place = &place });
}

static char *end_root(struct scene *scene, uint32_t last, int64_t result)
{
	const struct tree_place place = { .tree = 1, .last = last };
	const struct call_record call = { .caller = CALLER + 8 };
	struct buffer out = { 0 };

	scene->payload = result;
	tree_build(scene->catalog, &scene->pending,
		   &(struct event){ &scene->root, &call, (const uint8_t *)&scene->payload, .place = &place }, 0,
		   &scene->tree);
	tree_put_text(&out, scene->catalog, &(struct style){ 0 }, &scene->tree);
	buffer_text(&out);
	return out.bytes;
}

#define PLACE(own, highest) ((struct tree_place){ .tree = 1, .number = (own), .last = (highest) })

static void repeats_are_folded_and_the_error_is_followed(void **state)
{
	cleanup_free char *text = NULL;

	for (uint32_t number = 1; number <= 4; number++)
		end_callee(*state, PLACE(number, number), -ENOENT, 0);
	end_callee(*state, PLACE(6, 6), -ENOENT, 0);
	end_callee(*state, PLACE(5, 6), -ENOENT, 0);
	end_callee(*state, PLACE(7, 7), 0, 0);
	text = end_root(*state, 7, -ENOENT);
	assert_string_equal(text, "  tree  7 calls\n"
				  "      400ns   + repeated 4 times; the first:\n"
				  "      100ns   | callee() = -ENOENT\n"
				  "      100ns ! callee() = -ENOENT\n"
				  "      100ns !   callee() = -ENOENT\n"
				  "      100ns   callee() = 0\n");
}

static void a_missing_call_is_marked_and_ends_the_chain(void **state)
{
	cleanup_free char *text = NULL;

	end_callee(*state, PLACE(1, 1), -ENOENT, 0);
	text = end_root(*state, 3, -ENOENT);
	assert_string_equal(text, "  tree  1 call\n"
				  "      100ns   callee() = -ENOENT\n"
				  "              ... 2 calls missing\n");
}

static void a_function_in_between_is_named(void **state)
{
	const uint64_t returns[] = { TRACED + 0x15, CALLER + 8, RETHOOK, DRIVER + 0x30, TRACED + 0x25, TRACED + 0x35 };
	const uint64_t between[] = { 0, 0, 0, DRIVER, UNLOCK, 0 };
	struct scene *scene = *state;

	for (uint32_t i = 0; i < COUNT_OF(returns); i++)
		end_callee(scene, PLACE(i + 1, i + 1), 0, returns[i]);
	free(end_root(scene, COUNT_OF(returns), 0));
	for (size_t i = 0; i < COUNT_OF(returns); i++) {
		assert_ptr_equal(scene->tree.items[i + 1].via, catalog_symbol(scene->catalog, between[i]));
		assert_int_equal(scene->tree.items[i + 1].via_pointer, returns[i] == TRACED + 0x35);
	}
}

static void a_huge_tree_keeps_its_callers(void **state)
{
	const uint32_t last = 500000;
	struct scene *scene = *state;

	for (uint32_t number = 2; number <= last; number++)
		end_callee(scene, PLACE(number, number), 0, 0);
	end_callee(scene, PLACE(1, last), 0, 0);
	free(end_root(scene, last, 0));
	assert_in_range(scene->pending.size, 1, 16 << 20);
	assert_int_equal(scene->tree.items[1].end, scene->tree.count);
	assert_int_equal(scene->tree.count - 2 + vec_last(&scene->tree)->missing, last);
}

static void trees_without_an_event_are_let_go(void **state)
{
	struct scene *scene = *state;

	end_callee(scene, PLACE(1, 1), 0, 0);
	end_callee(scene, PLACE(0, 1), 0, 0);
	assert_int_equal(scene->pending.size, 0);
	for (uint64_t tree = 1; tree <= 100000; tree++)
		end_callee(scene, (struct tree_place){ tree, 1, .last = 1 }, 0, 0);
	assert_in_range(scene->pending.size, 1, 65 << 20);
	assert_null(pending_find(&scene->pending, 1));
	assert_non_null(pending_find(&scene->pending, 100000));
}

static void numbers_from_a_hostile_file_nest_only_so_far(void **state)
{
	struct scene *scene = *state;

	for (uint32_t number = 100000; number; number--)
		end_callee(scene, PLACE(number / 2 + 1, UINT32_MAX), 0, 0);
	free(end_root(scene, UINT32_MAX, 0));
	assert_in_range(scene->tree.count, 2, 70);
	assert_true(vec_last(&scene->tree)->is_cut);
}

#define SCENE_TEST(test) cmocka_unit_test_setup_teardown(test, open_scene, close_scene)

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCENE_TEST(repeats_are_folded_and_the_error_is_followed),
		SCENE_TEST(a_missing_call_is_marked_and_ends_the_chain),
		SCENE_TEST(a_function_in_between_is_named),
		SCENE_TEST(a_huge_tree_keeps_its_callers),
		SCENE_TEST(trees_without_an_event_are_let_go),
		SCENE_TEST(numbers_from_a_hostile_file_nest_only_so_far),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
