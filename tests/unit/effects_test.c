#include "arch/x86/x86.h"
#include "unit.h"

#define effects_of(code) instruction_effects((const uint8_t *)(code), sizeof(code) - 1)

static void short_spellings_are_understood(void **state)
{
	struct effects zero = effects_of("\x31\xc0"), ones = effects_of("\x83\xc8\xff"), test = effects_of("\x85\xdb");
	struct effects extend = effects_of("\x48\x98"), room = effects_of("\x48\x83\xec\x18");

	assert_true(zero.operation == OPERATION_MOVE && zero.source.number == 0 && zero.sets_flags);
	assert_true(ones.operation == OPERATION_MOVE && ones.source.number == -1);
	assert_true(test.operation == OPERATION_COMPARE && test.target.base == CPU_BX && test.source.number == 0);
	assert_true(extend.operation == OPERATION_MOVE_SIGNED && extend.source.size == 4 && !extend.clobbers);
	assert_true(room.operation == OPERATION_ADD && room.source.number == -24);
}

static void writes_are_those_of_the_manual(void **state)
{
	assert_int_equal(effects_of("\xa9\x00\x00\x00\x10").clobbers, 0);	    /* test $0x10000000, %eax */
	assert_int_equal(effects_of("\xa8\x01").clobbers, 0);			    /* test $1, %al */
	assert_int_equal(effects_of("\x3d\x00\xf0\xff\xff").clobbers, 0);	    /* cmp $-4096, %eax */
	assert_int_equal(effects_of("\x25\x00\x01\x00\x00").clobbers, 0);	    /* and $0x100, %eax */
	assert_int_equal(effects_of("\xf0\x0f\xb1\x17").clobbers, CPU_BIT(CPU_AX)); /* lock cmpxchg %edx, (%rdi) */
	assert_int_equal(effects_of("\xf0\x0f\xc1\x17").clobbers, CPU_BIT(CPU_DX)); /* lock xadd %edx, (%rdi) */
	assert_int_equal(effects_of("\x80\xcc\x01").clobbers, CPU_BIT(CPU_AX));	    /* or $1, %ah */
	assert_int_equal(effects_of("\x99").clobbers, CPU_BIT(CPU_DX));		    /* cltd */
	assert_int_equal(effects_of("\xf3\x48\xab").clobbers, CPU_BIT(CPU_CX) | CPU_BIT(CPU_DI)); /* rep stosq */
	assert_int_equal(effects_of("\x48\xf7\xf1").clobbers, CPU_BIT(CPU_AX) | CPU_BIT(CPU_DX)); /* div %rcx */
	assert_int_equal(effects_of("\x0f\x29\x04\x24").operation, OPERATION_REPLACE); /* movaps %xmm0, (%rsp) */
	assert_false(effects_of("\x0f\x01\xca").sets_flags);			       /* clac */
}

static void conditions_look_at_the_operand_size_only(void **state)
{
	assert_int_equal(effects_of("\x0f\x4e\xdd").condition, CONDITION_NOT_GREATER); /* cmovle */
	assert_int_equal(effects_of("\x73\x02").condition, CONDITION_NOT_BELOW);       /* jae */
	assert_true(condition_holds(CONDITION_SIGN, 0xffffffea, 0, 4));
	assert_false(condition_holds(CONDITION_SIGN, 0xffffffea, 0, 8));
	assert_true(condition_holds(CONDITION_ABOVE, -22, -4096, 8));
	assert_true(condition_holds(CONDITION_NOT_LESS, 0x100, 0, 1));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(short_spellings_are_understood),
		cmocka_unit_test(writes_are_those_of_the_manual),
		cmocka_unit_test(conditions_look_at_the_operand_size_only),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
