/* x86-64 instructions as three-address calculations. */
#include "arch/x86/reading.h"
#include "base/text.h"

static struct term_operand immediate(int64_t number, uint8_t size)
{
	return (struct term_operand){ OPERAND_IMMEDIATE, CPU_NO_REGISTER, CPU_NO_REGISTER, .size = size,
				      .number = number };
}

static struct term_operand operand_of(const cs_x86 *detail, int position)
{
	const cs_x86_op *given = &detail->operands[position];
	struct term_operand operand = { OPERAND_OTHER, CPU_NO_REGISTER, CPU_NO_REGISTER, .size = given->size };

	if (position >= detail->op_count || given->size > sizeof(uint64_t))
		return operand;
	if (given->type == X86_OP_IMM)
		return immediate(given->imm, given->size);
	if (given->type == X86_OP_REG) {
		operand.base = x86_general_register(given->reg);
		operand.kind = operand.base == CPU_NO_REGISTER ? OPERAND_OTHER : OPERAND_REGISTER;
		operand.is_second_byte = x86_is_high_byte(given->reg);
	} else if (given->type == X86_OP_MEM && detail->addr_size == sizeof(uint64_t)) {
		operand.kind = OPERAND_MEMORY;
		operand.base = x86_general_register(given->mem.base);
		operand.index = x86_general_register(given->mem.index);
		operand.scale = given->mem.scale;
		operand.number = given->mem.disp;
		operand.is_relative = given->mem.base == X86_REG_RIP;
		operand.is_private = given->mem.segment == X86_REG_FS || given->mem.segment == X86_REG_GS;
	}
	return operand;
}

static enum calculation calculation_named(const char *name)
{
	static const struct {
		const char *names;
		enum calculation calculation;
	} calculations[] = {
		{ " mov movabs movzx ", CALC_MOVE },
		{ " movsx movsxd ", CALC_MOVE_SIGNED },
		{ " lea ", CALC_ADDRESS },
		{ " add inc ", CALC_ADD },
		{ " sub cmp dec neg ", CALC_SUBTRACT },
		{ " imul ", CALC_MULTIPLY },
		{ " and test ", CALC_AND },
		{ " or ", CALC_OR },
		{ " xor not ", CALC_XOR },
		{ " shl sal shlx ", CALC_SHIFT_LEFT },
		{ " shr shrx ", CALC_SHIFT_RIGHT },
		{ " sar sarx ", CALC_SHIFT_SIGNED },
		{ " bswap ", CALC_SWAP_BYTES },
		{ " bt bts btr btc ", CALC_TEST_BIT },
		{ " xadd ", CALC_EXCHANGE_ADD },
		{ " push ", CALC_PUSH },
		{ " pop ", CALC_POP },
	};

	for (size_t i = 0; i < COUNT_OF(calculations); i++)
		if (x86_is_among(name, calculations[i].names))
			return calculations[i].calculation;
	if (starts_with(name, "cmov"))
		return CALC_SELECT;
	return starts_with(name, "set") ? CALC_SET : CALC_OTHER;
}

/* Those whose operands are implied, or that stand for something simpler. */
static void spell_out(const char *name, struct computation *made)
{
	uint8_t size = made->target.size;

	if (x86_is_among(name, " cmp test bt push ")) {
		made->target.kind = OPERAND_OTHER;
	} else if (x86_is_among(name, " inc dec not ")) {
		made->right = immediate(name[0] == 'n' ? -1 : 1, size);
	} else if (x86_is_among(name, " neg ")) {
		made->right = made->left;
		made->left = immediate(0, size);
	} else if (x86_is_among(name, " rol ror ") && size == 2 && made->right.number == 8) {
		made->calculation = CALC_SWAP_BYTES;
	} else if (x86_is_among(name, " sbb ") && are_one_register(&made->left, &made->right)) {
		made->calculation = CALC_MASK;
		made->condition = CONDITION_BELOW;
	} else if (x86_is_among(name, " xor sub ") && are_one_register(&made->left, &made->right)) {
		made->calculation = CALC_AND;
		made->left = made->right = immediate(0, size);
	} else if (x86_is_among(name, " cdqe cwde ")) {
		made->calculation = CALC_MOVE_SIGNED;
		made->left = (struct term_operand){ OPERAND_REGISTER, CPU_AX, CPU_NO_REGISTER, .size = 2 };
		made->left.size *= name[1] == 'd' ? 2 : 1;
		made->target = made->left;
		made->target.size *= 2;
	}
}

struct computation x86_read_computation(const cs_insn *decoded, const char *name)
{
	const cs_x86 *detail = &decoded->detail->x86;
	struct computation made = { calculation_named(name), operand_of(detail, 0), .condition = CONDITION_OTHER };
	bool only_writes_first = made.calculation >= CALC_MOVE && made.calculation <= CALC_ADDRESS;

	made.left = operand_of(detail, only_writes_first || detail->op_count == 3);
	made.right = operand_of(detail, detail->op_count == 3 ? 2 : 1);
	if (made.calculation == CALC_SELECT || made.calculation == CALC_SET)
		made.condition = x86_condition_named(name + strlen(made.calculation == CALC_SET ? "set" : "cmov"));
	if (made.calculation == CALC_MULTIPLY && detail->op_count == 1)
		made.calculation = CALC_OTHER;
	if (made.calculation >= CALC_SHIFT_LEFT && made.calculation <= CALC_SHIFT_SIGNED && detail->op_count == 1)
		made.right = immediate(1, 1);
	spell_out(name, &made);
	return made;
}
