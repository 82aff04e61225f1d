/*
 * x86-64. Capstone 4 often misreports which operands an instruction writes (test, cmpxchg, vector stores), so that is
 * told from the mnemonic and the operand's position. Only its list of implicit registers is used, and added to.
 */
#include <string.h>

#include "arch/x86/reading.h"
#include "base/bits.h"
#include "base/table.h"
#include "base/text.h"

#define MEMO_SLOTS 4096

struct memo {
	struct effects effects;
	struct computation computation;
	uint8_t bytes[INSTRUCTION_MAX], size;
};

struct reader {
	csh handle;
	cs_insn *scratch;
	struct memo memos[MEMO_SLOTS];
};

uint8_t x86_general_register(unsigned int name)
{
	static const x86_reg names[CPU_REGISTER_COUNT][5] = {
		{ X86_REG_RAX, X86_REG_EAX, X86_REG_AX, X86_REG_AL, X86_REG_AH },
		{ X86_REG_RCX, X86_REG_ECX, X86_REG_CX, X86_REG_CL, X86_REG_CH },
		{ X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL, X86_REG_DH },
		{ X86_REG_RBX, X86_REG_EBX, X86_REG_BX, X86_REG_BL, X86_REG_BH },
		{ X86_REG_RSP, X86_REG_ESP, X86_REG_SP, X86_REG_SPL },
		{ X86_REG_RBP, X86_REG_EBP, X86_REG_BP, X86_REG_BPL },
		{ X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL },
		{ X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL },
		{ X86_REG_R8, X86_REG_R8D, X86_REG_R8W, X86_REG_R8B },
		{ X86_REG_R9, X86_REG_R9D, X86_REG_R9W, X86_REG_R9B },
		{ X86_REG_R10, X86_REG_R10D, X86_REG_R10W, X86_REG_R10B },
		{ X86_REG_R11, X86_REG_R11D, X86_REG_R11W, X86_REG_R11B },
		{ X86_REG_R12, X86_REG_R12D, X86_REG_R12W, X86_REG_R12B },
		{ X86_REG_R13, X86_REG_R13D, X86_REG_R13W, X86_REG_R13B },
		{ X86_REG_R14, X86_REG_R14D, X86_REG_R14W, X86_REG_R14B },
		{ X86_REG_R15, X86_REG_R15D, X86_REG_R15W, X86_REG_R15B },
	};

	for (size_t i = 0; name != X86_REG_INVALID && i < COUNT_OF(names); i++)
		for (size_t part = 0; part < COUNT_OF(names[i]); part++)
			if (names[i][part] == name)
				return i;
	return CPU_NO_REGISTER;
}

bool x86_is_high_byte(x86_reg name)
{
	return name == X86_REG_AH || name == X86_REG_BH || name == X86_REG_CH || name == X86_REG_DH;
}

static struct effect_operand operand_at(const cs_x86 *detail, int position)
{
	const cs_x86_op *given = &detail->operands[position];
	struct effect_operand operand = { OPERAND_OTHER, CPU_NO_REGISTER, given->size, 0 };

	if (position >= detail->op_count)
		return operand;
	if (given->type == X86_OP_REG) {
		operand.base = x86_general_register(given->reg);
		if (operand.base != CPU_NO_REGISTER && !x86_is_high_byte(given->reg))
			operand.kind = OPERAND_REGISTER;
	} else if (given->type == X86_OP_IMM) {
		operand.kind = OPERAND_IMMEDIATE;
		operand.number = given->imm;
	} else if (given->type == X86_OP_MEM) {
		operand.kind = OPERAND_MEMORY;
		operand.number = given->mem.disp;
		if (given->mem.index == X86_REG_INVALID && given->mem.segment != X86_REG_FS &&
		    given->mem.segment != X86_REG_GS)
			operand.base = x86_general_register(given->mem.base);
	}
	return operand;
}

bool x86_is_among(const char *word, const char *list)
{
	size_t length = strlen(word);

	for (const char *at = list; length && (at = strstr(at, word)); at++)
		if (at[-1] == ' ' && at[length] == ' ')
			return true;
	return false;
}

enum condition x86_condition_named(const char *suffix)
{
	static const char *const suffixes[] = { "e", "ne", "b", "ae", "a", "be", "l", "ge", "g", "le", "s", "ns" };
	size_t i = 0;

	while (i < COUNT_OF(suffixes) && strcmp(suffix, suffixes[i]) != 0)
		i++;
	return i;
}

static enum operation operation_named(const char *name)
{
	static const struct {
		const char *names;
		enum operation operation;
	} operations[] = {
		{ " mov movabs movzx ", OPERATION_MOVE },
		{ " movsx movsxd cdqe cwde cbw ", OPERATION_MOVE_SIGNED },
		{ " lea ", OPERATION_ADDRESS },
		{ " or ", OPERATION_OR },
		{ " add sub and xor inc dec neg not shl sal shr sar rol ror bswap bts btr btc ", OPERATION_COMBINE },
		{ " xchg ", OPERATION_EXCHANGE },
		{ " push pushfq ", OPERATION_PUSH },
		{ " pop popfq ", OPERATION_POP },
		{ " leave ", OPERATION_LEAVE },
		{ " cmp ", OPERATION_COMPARE },
		{ " test ", OPERATION_TEST },
		{ " sbb adc ", OPERATION_FROM_FLAGS },
		{ " nop bt call ret mul div idiv out verw clflush prefetchw prefetcht0 prefetchnta ", OPERATION_NONE },
	};

	for (size_t i = 0; i < COUNT_OF(operations); i++)
		if (x86_is_among(name, operations[i].names))
			return operations[i].operation;
	if (starts_with(name, "cmov"))
		return OPERATION_SELECT;
	if (starts_with(name, "set"))
		return OPERATION_FROM_FLAGS;
	return name[0] == 'j' ? OPERATION_NONE : OPERATION_REPLACE;
}

static void add_implicit(const cs_insn *decoded, const char *name, struct effects *effects)
{
	unsigned int clobbers = 0;

	for (size_t i = 0; i < decoded->detail->regs_write_count; i++) {
		clobbers |= CPU_BIT(x86_general_register(decoded->detail->regs_write[i]));
		effects->sets_flags |= decoded->detail->regs_write[i] == X86_REG_EFLAGS;
	}
	if (x86_is_among(name, " cmpxchg syscall "))
		clobbers |= CPU_BIT(CPU_AX);
	if (x86_is_among(name, " syscall "))
		clobbers |= CPU_BIT(CPU_CX) | CPU_BIT(CPU_R11);
	if (x86_is_among(name, " cwd cdq cqo "))
		clobbers = CPU_BIT(CPU_DX);
	if (x86_is_among(name, " xadd "))
		clobbers |= CPU_BIT(effects->source.base);
	if (effects->target.kind == OPERAND_OTHER && effects->operation != OPERATION_NONE &&
	    effects->operation != OPERATION_COMPARE && effects->operation != OPERATION_TEST)
		clobbers |= CPU_BIT(effects->target.base);
	effects->clobbers = clobbers & ~CPU_BIT(CPU_SP);
	effects->sets_flags |= x86_is_among(name, " cmp test bt cmpxchg xadd ");
	/* These write flags, but none that a condition reads. */
	effects->sets_flags &= !x86_is_among(name, " stac clac cli sti cld std ");
}

static void become_constant(struct effects *effects, int64_t number)
{
	effects->operation = OPERATION_MOVE;
	effects->source = (struct effect_operand){ OPERAND_IMMEDIATE, CPU_NO_REGISTER, effects->target.size, number };
}

/* Compilers have short spellings for constants, extensions and comparisons with zero. */
static void simplify(const char *name, struct effects *effects)
{
	struct effect_operand *target = &effects->target, *source = &effects->source;
	bool with_itself =
		target->kind == OPERAND_REGISTER && source->kind == OPERAND_REGISTER && target->base == source->base;
	bool with_number = source->kind == OPERAND_IMMEDIATE;
	int64_t number = sign_extended(source->number, target->size);

	if ((with_itself && x86_is_among(name, " xor sub ")) ||
	    (with_number && !number && x86_is_among(name, " and "))) {
		become_constant(effects, 0);
	} else if (with_number && number == -1 && x86_is_among(name, " or ")) {
		become_constant(effects, -1);
	} else if (with_itself && effects->operation == OPERATION_TEST) {
		become_constant(effects, 0);
		effects->operation = OPERATION_COMPARE;
	} else if (with_number && x86_is_among(name, " add sub ")) {
		effects->operation = OPERATION_ADD;
		source->number = name[0] == 's' ? -number : number;
	} else if (x86_is_among(name, " cdqe cwde cbw ")) {
		uint8_t size = name[1] == 'd' ? 4 : name[1] == 'w' ? 2 : 1;

		*source = (struct effect_operand){ OPERAND_REGISTER, CPU_AX, size, 0 };
		*target = (struct effect_operand){ OPERAND_REGISTER, CPU_AX, size * 2, 0 };
		effects->clobbers = 0;
	} else if (effects->operation == OPERATION_LEAVE) {
		effects->clobbers = 0;
	}
}

static void read_instruction(struct reader *reader, const uint8_t *bytes, size_t size, struct memo *memo)
{
	struct effects *effects = &memo->effects;
	cs_insn *decoded = reader->scratch;
	uint64_t address = 0;
	const char *name;

	*memo = (struct memo){ .effects.condition = CONDITION_OTHER, .size = size };
	memcpy(memo->bytes, bytes, size);
	if (!decoded || !cs_disasm_iter(reader->handle, &bytes, &size, &address, decoded)) {
		effects->clobbers = (uint16_t)~CPU_BIT(CPU_SP);
		effects->sets_flags = true;
		return;
	}
	name = cs_insn_name(reader->handle, decoded->id);
	effects->operation = operation_named(name);
	effects->target = operand_at(&decoded->detail->x86, 0);
	effects->source = operand_at(&decoded->detail->x86, 1);
	if (name[0] == 'j')
		effects->condition = x86_condition_named(name + strlen("j"));
	else if (effects->operation == OPERATION_SELECT)
		effects->condition = x86_condition_named(name + strlen("cmov"));
	add_implicit(decoded, name, effects);
	simplify(name, effects);
	memo->computation = x86_read_computation(decoded, name);
}

static const struct memo *memo_of(const uint8_t *bytes, size_t size)
{
	static _Thread_local struct reader *reader;
	struct memo *memo;

	if (!reader) {
		reader = xcalloc(1, sizeof(*reader));
		if (cs_open(CS_ARCH_X86, CS_MODE_64, &reader->handle) == CS_ERR_OK) {
			cs_option(reader->handle, CS_OPT_DETAIL, CS_OPT_ON);
			reader->scratch = cs_malloc(reader->handle);
		}
	}
	size = MIN(size, INSTRUCTION_MAX);
	memo = &reader->memos[hash_bytes(bytes, size) % MEMO_SLOTS];
	if (memo->size != size || memcmp(memo->bytes, bytes, size) != 0)
		read_instruction(reader, bytes, size, memo);
	return memo;
}

struct effects x86_effects(const uint8_t *bytes, size_t size)
{
	return memo_of(bytes, size)->effects;
}

struct computation x86_computation(const uint8_t *bytes, size_t size)
{
	return memo_of(bytes, size)->computation;
}
