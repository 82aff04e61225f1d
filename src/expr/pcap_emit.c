#include "expr/pcap_emit.h"

#include <linux/filter.h>

/* X and the scratch words live in the workspace, where the verifier does not follow them down every path. */
#define REG_A BPF_REG_8
#define WORD 4
#define IP4_HEADER_MAX 60
/* What is allowed for an offset that the filter computes: a whole frame of the usual size. */
#define COMPUTED_OFFSET_MAX 2048

struct translation {
	struct assembler *out;
	const struct packet_copy *copy;
	int32_t x, words;
	label_id match, mismatch, failed;
	label_id beyond_copy; /* with the end of the load in r2 */
};

static uint32_t load_size(uint16_t code)
{
	return BPF_SIZE(code) == BPF_B ? 1 : BPF_SIZE(code) == BPF_H ? 2 : WORD;
}

static bool reads_packet(uint16_t code)
{
	return (BPF_CLASS(code) == BPF_LD || BPF_CLASS(code) == BPF_LDX) &&
	       (BPF_MODE(code) == BPF_ABS || BPF_MODE(code) == BPF_IND || BPF_MODE(code) == BPF_MSH);
}

uint64_t classic_reach(const struct classic_program *program)
{
	uint64_t reach = 0, x_max = 0;

	for (const struct classic_instruction *step = program->code; step < program->code + program->count; step++) {
		if (step->code == (BPF_MISC | BPF_TAX) || BPF_CLASS(step->code) == BPF_LDX)
			x_max = MAX(x_max, BPF_MODE(step->code) == BPF_MSH ? IP4_HEADER_MAX : COMPUTED_OFFSET_MAX);
		if (reads_packet(step->code))
			reach = MAX(reach, (BPF_MODE(step->code) == BPF_IND ? x_max : 0) + step->constant +
						   load_size(step->code));
	}
	return reach;
}

static void load_from_packet(const struct translation *state, const struct classic_instruction *step, int reg)
{
	struct assembler *out = state->out;
	uint32_t size = load_size(step->code);
	uint64_t end = (uint64_t)step->constant + size;
	bool is_indexed = BPF_MODE(step->code) == BPF_IND;

	asm_constant(out, BPF_REG_2, end);
	if (is_indexed) {
		asm_load(out, WORD, BPF_REG_1, REG_CALL, state->x);
		asm_alu(out, BPF_ADD, BPF_REG_2, BPF_REG_1);
	}
	if (end > state->copy->room) {
		asm_jump(out, state->beyond_copy);
		return;
	}
	asm_load(out, 8, BPF_REG_1, REG_CALL, state->copy->copied);
	asm_jump_if(out, BPF_JGT, BPF_REG_2, BPF_REG_1, state->beyond_copy);
	if (is_indexed) {
		asm_jump_if_imm(out, BPF_JGT, BPF_REG_2, (int32_t)state->copy->room, state->failed);
		asm_alu(out, BPF_ADD, BPF_REG_2, REG_PACKET);
		asm_load(out, size, reg, BPF_REG_2, -(int32_t)size);
	} else {
		asm_load(out, size, reg, REG_PACKET, (int32_t)step->constant);
	}
	asm_byte_swap(out, reg, size);
}

static int32_t scratch_word(const struct translation *state, const struct classic_instruction *step)
{
	return state->words + WORD * (int32_t)(step->constant % BPF_MEMWORDS);
}

static void load(const struct translation *state, const struct classic_instruction *step, int reg)
{
	struct assembler *out = state->out;

	if (reads_packet(step->code))
		load_from_packet(state, step, reg);
	else if (BPF_MODE(step->code) == BPF_LEN)
		asm_load(out, WORD, reg, REG_CALL, state->copy->length);
	else if (BPF_MODE(step->code) == BPF_MEM)
		asm_load(out, WORD, reg, REG_CALL, scratch_word(state, step));
	else
		asm_raw(out, BPF_ALU | BPF_MOV, reg, 0, 0, (int32_t)step->constant);
	if (BPF_MODE(step->code) == BPF_MSH) {
		asm_alu_imm(out, BPF_AND, reg, 0xf);
		asm_alu_imm(out, BPF_LSH, reg, 2);
	}
}

/* Classic arithmetic has the opcodes of BPF's 32-bit arithmetic. */
static void compute(const struct translation *state, const struct classic_instruction *step)
{
	struct assembler *out = state->out;

	if (BPF_SRC(step->code) == BPF_K) {
		asm_raw(out, step->code, REG_A, 0, 0, BPF_OP(step->code) == BPF_NEG ? 0 : (int32_t)step->constant);
		return;
	}
	asm_load(out, WORD, BPF_REG_1, REG_CALL, state->x);
	if (BPF_OP(step->code) == BPF_DIV || BPF_OP(step->code) == BPF_MOD)
		asm_jump_if_imm(out, BPF_JEQ, BPF_REG_1, 0, state->failed);
	asm_raw(out, step->code, REG_A, BPF_REG_1, 0, 0);
}

/* `following` holds the labels of the instructions after this one. */
static void branch(const struct translation *state, const struct classic_instruction *step, const label_id *following)
{
	struct assembler *out = state->out;

	if (BPF_OP(step->code) == BPF_JA) {
		asm_jump(out, following[step->constant]);
		return;
	}
	if (BPF_SRC(step->code) == BPF_X)
		asm_load(out, WORD, BPF_REG_1, REG_CALL, state->x);
	else
		asm_raw(out, BPF_ALU | BPF_MOV, BPF_REG_1, 0, 0, (int32_t)step->constant);
	asm_jump_if(out, BPF_OP(step->code), REG_A, BPF_REG_1, following[step->if_true]);
	if (step->if_false)
		asm_jump(out, following[step->if_false]);
}

static void translate(const struct translation *state, const struct classic_instruction *step,
		      const label_id *following)
{
	struct assembler *out = state->out;

	switch (BPF_CLASS(step->code)) {
	case BPF_LD:
		load(state, step, REG_A);
		break;
	case BPF_LDX:
		load(state, step, BPF_REG_0);
		asm_store(out, WORD, REG_CALL, state->x, BPF_REG_0);
		break;
	case BPF_ST:
		asm_store(out, WORD, REG_CALL, scratch_word(state, step), REG_A);
		break;
	case BPF_STX:
		asm_load(out, WORD, BPF_REG_0, REG_CALL, state->x);
		asm_store(out, WORD, REG_CALL, scratch_word(state, step), BPF_REG_0);
		break;
	case BPF_ALU:
		compute(state, step);
		break;
	case BPF_JMP:
		branch(state, step, following);
		break;
	case BPF_RET:
		/* libpcap only returns constants. */
		asm_jump(out, step->constant ? state->match : state->mismatch);
		break;
	default:
		if (BPF_MISCOP(step->code) == BPF_TAX)
			asm_store(out, WORD, REG_CALL, state->x, REG_A);
		else
			asm_load(out, WORD, REG_A, REG_CALL, state->x);
	}
}

void emit_classic(struct emitter *emitter, const struct classic_program *program, const struct packet_copy *copy,
		  label_id mismatch)
{
	struct assembler *out = emitter->out;
	cleanup_free label_id *labels = xcalloc(program->count + 1, sizeof(*labels));
	struct translation state = { .out = out, .copy = copy, .mismatch = mismatch, .failed = emitter->failed };

	state.x = emitter_reserve(emitter, WORD);
	state.words = emitter_reserve(emitter, WORD * BPF_MEMWORDS);
	state.match = asm_label(out);
	state.beyond_copy = asm_label(out);
	for (size_t at = 0; at < program->count; at++)
		labels[at] = asm_label(out);
	asm_constant(out, REG_A, 0);
	asm_store_imm(out, WORD, REG_CALL, state.x, 0);
	for (size_t at = 0; at < program->count; at++) {
		asm_bind(out, labels[at]);
		translate(&state, &program->code[at], &labels[at + 1]);
	}
	asm_jump(out, mismatch);
	asm_bind(out, state.beyond_copy);
	asm_load(out, 8, BPF_REG_1, REG_CALL, copy->length);
	asm_jump_if(out, BPF_JGT, BPF_REG_2, BPF_REG_1, mismatch);
	asm_jump(out, state.failed);
	asm_bind(out, state.match);
	emitter->workspace = state.x;
}
