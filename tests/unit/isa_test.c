#include "arch/arch.h"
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
		{ "\x0f\xb9\xcc", 3, FLOW_TRAP, 0 },
		{ "\x67\x0f\xb9\x40\x16", 5, FLOW_TRAP, 0 },
		{ "\x66\x66\x48\xe8\x00\x01\x00\x00", 8, FLOW_REL_CALL, AT + 0x108 },
		{ "\xc7\xf8\x10\x00\x00\x00", 6, FLOW_JCC, AT + 0x16 },
		{ "\xf2\x0f\x01\xca", 4, FLOW_FAR, 0 },
		{ "\x0f\x01\xca", 3, FLOW_PLAIN, 0 },
		{ "\xc5\xfb\x93\xc0", 4, FLOW_PLAIN, 0 },
		{ "\x62\xf3\x7d\x20\x3f\x47\x01\x00", 8, FLOW_PLAIN, 0 },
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
	static const uint8_t call[] = { 0xe8, 1, 2, 3, 4 }, invalid[] = { 0x06 },
			     ambiguous[] = { 0x66, 0xe9, 1, 2, 3, 4 };
	struct instruction instruction;

	assert_true(instruction_decode(call, sizeof(call), AT, &instruction));
	assert_false(instruction_decode(call, sizeof(call) - 1, AT, &instruction));
	assert_false(instruction_decode(call, 0, AT, &instruction));
	assert_false(instruction_decode(invalid, sizeof(invalid), AT, &instruction));
	assert_false(instruction_decode(ambiguous, sizeof(ambiguous), AT, &instruction));
}

static void text_in_both_syntaxes(void **state)
{
	static const struct {
		const char *bytes, *text[2];
	} cases[] = {
		{ "\x48\x89\xe5", { "movq    %rsp, %rbp", "mov     rbp, rsp" } },
		{ "\x74\x10", { "je      ", "je      " } },
		{ "\x0f\x01\xee", { "rdpkru", "rdpkru" } },
		{ "\xf3\x49\x0f\xae\xe9", { "incssp  %r9", "incssp  r9" } },
		{ "\x0f\xb9\xcc", { "ud1     .byte 0x0f, 0xb9, 0xcc", "ud1     .byte 0x0f, 0xb9, 0xcc" } },
	};

	for (size_t i = 0; i < COUNT_OF(cases) * 2; i++) {
		const char *bytes = cases[i / 2].bytes;
		cleanup_buffer struct buffer out = { 0 };
		struct instruction instruction;

		assert_true(instruction_decode((const uint8_t *)bytes, strlen(bytes), AT, &instruction));
		arch.put_text(&out, (const uint8_t *)bytes, &instruction, i % 2);
		assert_string_equal(buffer_text(&out), cases[i / 2].text[i % 2]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(flows_sizes_and_targets),
		cmocka_unit_test(text_in_both_syntaxes),
		cmocka_unit_test(refuses_what_is_cut_short_or_invalid),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
