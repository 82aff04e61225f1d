/* The oracle is the compiler: it makes a call, and a callee of plain words sees where each argument went. */
#include "arch/arch.h"
#include "unit.h"

#define STACK_WORDS 6

struct pair {
	long first, second;
};

struct triple {
	long items[3];
};

static const struct type word = { .kind = TYPE_INT, .size = 8 }, real = { .kind = TYPE_FLOAT, .size = 8 };
static const struct member words[] = { { "a", &word, 0, 0 }, { "b", &word, 64, 0 }, { "c", &word, 128, 0 } };
static const struct type pair = { .kind = TYPE_STRUCT, .size = 16, .members = { words, 2 } };
static const struct type triple = { .kind = TYPE_STRUCT, .size = 24, .members = { words, 3 } };

static long seen[ARGUMENT_REGISTERS + STACK_WORDS];

static long spy(long r0, long r1, long r2, long r3, long r4, long r5, long s0, long s1, long s2, long s3, long s4,
		long s5)
{
	memcpy(seen, (long[]){ r0, r1, r2, r3, r4, r5, s0, s1, s2, s3, s4, s5 }, sizeof(seen));
	return r0;
}

static struct type function_of(const struct type *result, const struct member *parameters, size_t count)
{
	return (struct type){ .kind = TYPE_FUNCTION, .target = result, .members = { parameters, count } };
}

static void places_arguments_as_the_compiler_does(void **state)
{
	const struct member parameters[] = { { .type = &pair }, { .type = &triple }, { .type = &real },
					     { .type = &pair }, { .type = &pair },   { .type = &word },
					     { .type = &word } };
	const struct type function = function_of(&triple, parameters, COUNT_OF(parameters));
	struct argument_location locations[COUNT_OF(parameters)];
	void *volatile callee = spy;
	struct triple (*call)(struct pair, struct triple, double, struct pair, struct pair, long, long) = callee;

	call((struct pair){ 100, 101 }, (struct triple){ { 200, 201, 202 } }, 0.5, (struct pair){ 400, 401 },
	     (struct pair){ 500, 501 }, 600, 700);
	assert_int_equal(arch.locate_arguments(&function, locations), RESULT_IN_MEMORY);
	for (size_t i = 0; i < COUNT_OF(parameters); i++) {
		const long *home = seen + locations[i].index + (locations[i].home == ON_STACK ? ARGUMENT_REGISTERS : 0);

		assert_int_equal(locations[i].words, parameters[i].type->size / 8);
		assert_int_equal(locations[i].home == UNREACHABLE, parameters[i].type == &real);
		for (uint32_t j = 0; locations[i].home != UNREACHABLE && j < locations[i].words; j++)
			assert_int_equal(home[j], (i + 1) * 100 + j);
	}
}

static void places_results(void **state)
{
	const struct type nothing = function_of(&type_void, NULL, 0), two = function_of(&pair, NULL, 0),
			  fraction = function_of(&real, NULL, 0);

	assert_int_equal(arch.locate_arguments(&nothing, NULL), RESULT_NONE);
	assert_int_equal(arch.locate_arguments(&two, NULL), RESULT_IN_REGISTERS);
	assert_int_equal(arch.locate_arguments(&fraction, NULL), RESULT_UNREACHABLE);
}

static void names_what_stops_a_trampoline(void **state)
{
	const struct member parameters[] = {
		{ .type = &pair }, { .type = &pair }, { .type = &pair }, { .type = &word }, { .type = &triple }
	};
	struct type function = function_of(&word, parameters, 3);

	assert_null(arch.trampoline_obstacle(&function, 6));
	function.members.count = 4;
	assert_string_equal(arch.trampoline_obstacle(&function, 6), "it has too many arguments");
	assert_null(arch.trampoline_obstacle(&function, 12));
	function.members.count = 5;
	assert_non_null(strstr(arch.trampoline_obstacle(&function, 12), "more than 16 bytes"));
	function.target = &pair;
	assert_string_equal(arch.trampoline_obstacle(&function, 12), "it returns a struct");
	function.is_variadic = true;
	assert_string_equal(arch.trampoline_obstacle(&function, 12), "it is variadic");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(places_arguments_as_the_compiler_does),
		cmocka_unit_test(places_results),
		cmocka_unit_test(names_what_stops_a_trampoline),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
