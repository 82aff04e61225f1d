#include "isa/instruction.h"
#include "unit.h"

#define AT UINT64_C(0xffffffff81000000)

static void flows_sizes_and_targets(void **state)
{
	static const struct {
		const char *bytes;
		uint8_t size;
		enum flow flow;
		uint64_t target;
	} cases[] = {
		{ "\x0f\x1f\x44\x00\x00", 5, FLOW_PLAIN, 0 },
		{ "\xf3\x0f\x1e\xfa", 4, FLOW_PLAIN, 0 },
		{ "\x74\x10", 2, FLOW_JCC, AT + 0x12 },
		{ "\x0f\x85\xf0\xff\xff\xff", 6, FLOW_JCC, AT - 10 },
		{ "\xe2\xfe", 2, FLOW_JCC, AT },
		{ "\xe8\x00\x01\x00\x00", 5, FLOW_REL_CALL, AT + 0x105 },
		{ "\x2e\xe8\x00\x01\x00\x00", 6, FLOW_REL_CALL, AT + 0x106 },
		{ "\xeb\x02", 2, FLOW_REL_JMP, AT + 4 },
		{ "\x41\xff\xd3", 3, FLOW_IND_CALL, 0 },
		{ "\xff\x25\x10\x00\x00\x00", 6, FLOW_IND_JMP, 0 },
		{ "\x3e\xff\xe0", 3, FLOW_IND_JMP, 0 },
		{ "\xc3", 1, FLOW_RETURN, 0 },
		{ "\xf3\xc3", 2, FLOW_RETURN, 0 },
		{ "\x48\xcf", 2, FLOW_FAR, 0 },
		{ "\x0f\x05", 2, FLOW_FAR, 0 },
		{ "\x0f\x0b", 2, FLOW_TRAP, 0 },
		{ "\xcc", 1, FLOW_TRAP, 0 },
	};

	/* All at one address, as when code is patched: no result may be taken for another's. */
	for (size_t i = 0; i < COUNT_OF(cases) * 2; i++) {
		struct instruction instruction;

		assert_true(
			instruction_decode((const uint8_t *)cases[i / 2].bytes, cases[i / 2].size, AT, &instruction));
		assert_int_equal(instruction.address, AT);
		assert_int_equal(instruction.size, cases[i / 2].size);
		assert_int_equal(instruction.flow, cases[i / 2].flow);
		assert_int_equal(instruction.target, cases[i / 2].target);
	}
}

static void refuses_what_is_cut_short_or_invalid(void **state)
{
	static const uint8_t call[] = { 0xe8, 1, 2, 3, 4 }, invalid[] = { 0x06 };
	struct instruction instruction;

	assert_true(instruction_decode(call, sizeof(call), AT, &instruction));
	assert_false(instruction_decode(call, sizeof(call) - 1, AT, &instruction));
	assert_false(instruction_decode(call, 0, AT, &instruction));
	assert_false(instruction_decode(invalid, sizeof(invalid), AT, &instruction));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(flows_sizes_and_targets),
		cmocka_unit_test(refuses_what_is_cut_short_or_invalid),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
