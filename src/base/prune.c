#include "base/prune.h"

#include <string.h>

#define REGISTER_BIT(number) (1U << (number))
#define ARGUMENT_BITS 0x3eU
#define CALL_CLOBBERS (REGISTER_BIT(BPF_REG_0) | ARGUMENT_BITS)

struct constants {
	unsigned int known; /* REGISTER_BIT() of each */
	uint64_t values[MAX_BPF_REG];
};

/* Per instruction. */
struct fate {
	struct constants *on_arrival; /* only where ways can meet */
	bool is_target, is_kept, jumps, goes_on;
	uint16_t needed; /* the registers that it or later code reads */
	size_t moved_to;
};

struct pruner {
	instruction_vec *code;
	struct fate *fates;
	u64_vec pending;
	struct arena arena;
};

static bool is_wide(const struct bpf_insn *instruction)
{
	return instruction->code == (BPF_LD | BPF_DW);
}

static bool is_arithmetic(const struct bpf_insn *instruction)
{
	return BPF_CLASS(instruction->code) == BPF_ALU || BPF_CLASS(instruction->code) == BPF_ALU64;
}

static bool is_call(const struct bpf_insn *instruction)
{
	return instruction->code == (BPF_JMP | BPF_CALL);
}

static bool calls_own_function(const struct bpf_insn *instruction)
{
	return is_call(instruction) && instruction->src_reg == BPF_PSEUDO_CALL;
}

static bool is_exit(const struct bpf_insn *instruction)
{
	return instruction->code == (BPF_JMP | BPF_EXIT);
}

static bool is_jump(const struct bpf_insn *instruction)
{
	return (BPF_CLASS(instruction->code) == BPF_JMP || BPF_CLASS(instruction->code) == BPF_JMP32) &&
	       !is_call(instruction) && !is_exit(instruction);
}

static size_t target_of(const instruction_vec *code, size_t at)
{
	return at + 1 + (is_call(&code->items[at]) ? code->items[at].imm : code->items[at].off);
}

static unsigned int registers_read(const struct bpf_insn *instruction)
{
	unsigned int destination = REGISTER_BIT(instruction->dst_reg), source = REGISTER_BIT(instruction->src_reg);
	unsigned int operand = BPF_SRC(instruction->code) == BPF_X ? source : 0;

	if (is_wide(instruction) || instruction->code == (BPF_JMP | BPF_JA))
		return 0;
	if (is_call(instruction))
		return ARGUMENT_BITS;
	if (is_exit(instruction))
		return REGISTER_BIT(BPF_REG_0);
	if (is_arithmetic(instruction) && BPF_OP(instruction->code) == BPF_MOV)
		return operand;
	if (is_arithmetic(instruction) || is_jump(instruction))
		return destination | operand;
	if (BPF_CLASS(instruction->code) == BPF_LDX)
		return source;
	if (BPF_CLASS(instruction->code) == BPF_ST)
		return destination;
	return destination | source | (BPF_MODE(instruction->code) == BPF_ATOMIC ? REGISTER_BIT(BPF_REG_0) : 0);
}

static unsigned int registers_written(const struct bpf_insn *instruction)
{
	if (is_call(instruction))
		return CALL_CLOBBERS;
	if (is_wide(instruction) || is_arithmetic(instruction) || BPF_CLASS(instruction->code) == BPF_LDX)
		return REGISTER_BIT(instruction->dst_reg);
	if (BPF_CLASS(instruction->code) != BPF_STX || BPF_MODE(instruction->code) != BPF_ATOMIC)
		return 0;
	if (instruction->imm == BPF_CMPXCHG)
		return REGISTER_BIT(BPF_REG_0);
	return instruction->imm & BPF_FETCH ? REGISTER_BIT(instruction->src_reg) : 0;
}

static uint64_t second_operand(const struct bpf_insn *instruction, const struct constants *constants)
{
	return BPF_SRC(instruction->code) == BPF_X ? constants->values[instruction->src_reg]
						   : (uint64_t)(int64_t)instruction->imm;
}

/* Only what compilers do to a setting before they test it. False for the rest. */
static bool compute(const struct bpf_insn *instruction, const struct constants *constants, uint64_t *result)
{
	uint64_t mask = BPF_CLASS(instruction->code) == BPF_ALU ? UINT32_MAX : UINT64_MAX;
	uint64_t left = constants->values[instruction->dst_reg] & mask, right = second_operand(instruction, constants);
	unsigned int shift = right & (mask == UINT32_MAX ? 31 : 63);

	switch (BPF_OP(instruction->code)) {
	case BPF_MOV:
		*result = right;
		break;
	case BPF_ADD:
		*result = left + right;
		break;
	case BPF_AND:
		*result = left & right;
		break;
	case BPF_OR:
		*result = left | right;
		break;
	case BPF_XOR:
		*result = left ^ right;
		break;
	case BPF_LSH:
		*result = left << shift;
		break;
	case BPF_RSH:
		*result = left >> shift;
		break;
	default:
		return false;
	}
	*result &= mask;
	return !instruction->off;
}

static void execute(const struct bpf_insn *instruction, struct constants *constants)
{
	bool is_known = is_wide(instruction) && !instruction->src_reg;
	uint64_t value = is_known ? (uint32_t)instruction->imm | (uint64_t)instruction[1].imm << 32 : 0;

	if (is_arithmetic(instruction) && !(registers_read(instruction) & ~constants->known))
		is_known = compute(instruction, constants, &value);
	constants->known &= ~registers_written(instruction);
	if (!is_known)
		return;
	constants->known |= REGISTER_BIT(instruction->dst_reg);
	constants->values[instruction->dst_reg] = value;
}

static bool is_taken(const struct bpf_insn *jump, const struct constants *constants)
{
	unsigned int unused = BPF_CLASS(jump->code) == BPF_JMP32 ? 32 : 0, condition = BPF_OP(jump->code);
	uint64_t left = constants->values[jump->dst_reg] << unused, right = second_operand(jump, constants) << unused;
	bool is_signed =
		condition == BPF_JSGT || condition == BPF_JSGE || condition == BPF_JSLT || condition == BPF_JSLE;
	int order = is_signed ? ORDER((int64_t)left, (int64_t)right) : ORDER(left, right);

	switch (condition) {
	case BPF_JEQ:
		return !order;
	case BPF_JNE:
		return order;
	case BPF_JSET:
		return left & right;
	case BPF_JGT:
	case BPF_JSGT:
		return order > 0;
	case BPF_JGE:
	case BPF_JSGE:
		return order >= 0;
	case BPF_JLT:
	case BPF_JSLT:
		return order < 0;
	case BPF_JLE:
	case BPF_JSLE:
		return order <= 0;
	default:
		return true;
	}
}

/* Keeps what holds on every way there, and looks at the code again if that is less than before. */
static void arrive(struct pruner *pruner, size_t at, const struct constants *constants)
{
	struct constants *kept = pruner->fates[at].on_arrival;
	unsigned int common = kept ? kept->known & constants->known : 0;

	for (unsigned int number = 0; kept && number < MAX_BPF_REG; number++)
		if (kept->values[number] != constants->values[number])
			common &= ~REGISTER_BIT(number);
	if (kept && common == kept->known)
		return;
	if (kept)
		kept->known = common;
	else
		pruner->fates[at].on_arrival = arena_memdup(&pruner->arena, constants, sizeof(*constants));
	vec_push(&pruner->pending, at);
}

static void follow_block(struct pruner *pruner, size_t at)
{
	struct constants constants = *pruner->fates[at].on_arrival;

	do {
		const struct bpf_insn *instruction = &pruner->code->items[at];
		bool is_decided = is_jump(instruction) && !(registers_read(instruction) & ~constants.known);
		bool jumps = is_decided ? is_taken(instruction, &constants) : is_jump(instruction);
		struct fate *fate = &pruner->fates[at];

		fate->is_kept = true;
		fate->jumps |= jumps;
		if (jumps || calls_own_function(instruction))
			arrive(pruner, target_of(pruner->code, at), jumps ? &constants : &(struct constants){ 0 });
		if (is_exit(instruction) || (is_decided && jumps))
			return;
		fate->goes_on = true;
		execute(instruction, &constants);
		at += 1 + is_wide(instruction);
	} while (!pruner->fates[at].is_target);
	arrive(pruner, at, &constants);
}

static void settle_jumps(struct pruner *pruner)
{
	for (size_t at = 0; at < pruner->code->count; at++) {
		struct bpf_insn *instruction = &pruner->code->items[at];
		const struct fate *fate = &pruner->fates[at];

		if (fate->is_kept && is_jump(instruction) && fate->jumps != fate->goes_on)
			*instruction =
				(struct bpf_insn){ BPF_JMP | BPF_JA, .off = (int16_t)(fate->jumps * instruction->off) };
	}
}

/* What a conditional jump skips stays, however useless: such a jump may be there for the LBR to record. */
static bool is_useless(const struct pruner *pruner, size_t at, unsigned int needed_after)
{
	const struct bpf_insn *instruction = &pruner->code->items[at];
	bool is_skipped =
		at && pruner->fates[at - 1].jumps && pruner->fates[at - 1].goes_on && instruction[-1].off == 1;

	return (is_wide(instruction) || is_arithmetic(instruction)) && !is_skipped &&
	       !(registers_written(instruction) & needed_after);
}

static unsigned int needed_after(const struct pruner *pruner, size_t at)
{
	const struct fate *fate = &pruner->fates[at];

	return (fate->goes_on ? fate[1 + is_wide(&pruner->code->items[at])].needed : 0) |
	       (fate->jumps ? pruner->fates[target_of(pruner->code, at)].needed : 0);
}

static void drop_unused_values(struct pruner *pruner)
{
	for (bool has_grown = true; has_grown;) {
		has_grown = false;
		for (size_t at = pruner->code->count; at--;) {
			const struct bpf_insn *instruction = &pruner->code->items[at];
			unsigned int needed;

			if (!pruner->fates[at].is_kept)
				continue;
			needed = needed_after(pruner, at);
			if (!is_useless(pruner, at, needed))
				needed = (needed & ~registers_written(instruction)) | registers_read(instruction);
			has_grown |= needed != pruner->fates[at].needed;
			pruner->fates[at].needed = needed;
		}
	}
	for (size_t at = 0; at < pruner->code->count; at++)
		if (pruner->fates[at].is_kept && is_useless(pruner, at, needed_after(pruner, at)))
			pruner->fates[at].is_kept = false;
}

static void drop_idle_jumps(struct pruner *pruner)
{
	size_t next_kept = pruner->code->count;

	for (size_t at = pruner->code->count; at--;) {
		const struct bpf_insn *instruction = &pruner->code->items[at];

		if (instruction->code == (BPF_JMP | BPF_JA) && instruction->off >= 0 &&
		    target_of(pruner->code, at) <= next_kept)
			pruner->fates[at].is_kept = false;
		if (pruner->fates[at].is_kept)
			next_kept = at;
	}
}

static void close_up(struct pruner *pruner)
{
	instruction_vec *code = pruner->code;
	size_t count = 0;

	for (size_t at = 0; at < code->count; at++) {
		pruner->fates[at].moved_to = count;
		count += pruner->fates[at].is_kept ? 1 + is_wide(&code->items[at]) : 0;
	}
	for (size_t at = 0; at < code->count; at++) {
		struct bpf_insn *instruction = &code->items[at];
		size_t place = pruner->fates[at].moved_to;

		if (!pruner->fates[at].is_kept)
			continue;
		if (is_jump(instruction))
			instruction->off = (int16_t)(pruner->fates[target_of(code, at)].moved_to - place - 1);
		else if (calls_own_function(instruction))
			instruction->imm = (int32_t)(pruner->fates[target_of(code, at)].moved_to - place - 1);
		memmove(&code->items[place], instruction, (1 + is_wide(instruction)) * sizeof(*instruction));
	}
	code->count = count;
}

void prune_program(instruction_vec *code)
{
	cleanup_free struct fate *fates = xcalloc(code->count + 1, sizeof(*fates));
	struct pruner pruner = { code, .fates = fates };

	for (size_t at = 0; at < code->count; at++)
		if (is_jump(&code->items[at]))
			fates[target_of(code, at)].is_target = true;
	arrive(&pruner, 0, &(struct constants){ 0 });
	while (pruner.pending.count)
		follow_block(&pruner, pruner.pending.items[--pruner.pending.count]);
	settle_jumps(&pruner);
	drop_unused_values(&pruner);
	drop_idle_jumps(&pruner);
	close_up(&pruner);
	vec_free(&pruner.pending);
	arena_free(&pruner.arena);
}
