/* One program for many targets: it jumps by probe to the code of each, and targets with equal code share it. */
#include "abi/record.h"
#include "codegen/generate.h"
#include "expr/constants.h"

struct variant {
	instruction_vec code;
	const struct target *target;
	label_id label;
};

typedef vec(struct variant) variant_vec;

static size_t variant_for(const struct captures *captures, struct buffer *constants, const struct target *target,
			  enum stage stage, variant_vec *variants)
{
	cleanup(asm_free) struct assembler trial = { 0 };
	bool comparable;

	generate_examine(captures, constants, target, stage, &trial);
	comparable = asm_finish(&trial);
	vec_each (variant, variants)
		if (comparable && variant->code.count == trial.code.count &&
		    !memcmp(variant->code.items, trial.code.items, trial.code.count * sizeof(struct bpf_insn)))
			return variant - variants->items;
	vec_push(variants, { trial.code, target, 0 });
	trial.code.items = NULL;
	return variants->count - 1;
}

/* Halves the range, so that no call walks a long chain of tests. */
static void choose_between(const struct variant *variants, size_t first, size_t end, struct assembler *out)
{
	size_t middle = first + (end - first) / 2;
	label_id upper = asm_label(out);

	if (end - first == 1) {
		asm_jump(out, variants[first].label);
		return;
	}
	asm_jump_if_imm(out, BPF_JGE, BPF_REG_3, (int32_t)middle, upper);
	choose_between(variants, first, middle, out);
	asm_bind(out, upper);
	choose_between(variants, middle, end, out);
}

void generate_dispatch(const struct captures *captures, struct buffer *constants, const target_vec *targets,
		       enum mechanism mechanism, enum stage stage, struct assembler *out)
{
	const size_t last_id = (*vec_last(targets))->id;
	cleanup_free uint16_t *by_probe = xcalloc(last_id + 1, sizeof(*by_probe));
	cleanup_vec variant_vec variants = { 0 };
	label_id unknown = asm_label(out);

	vec_each (target, targets)
		if (!(*target)->skipped && (*target)->attachment->mechanism == mechanism)
			by_probe[(*target)->id] = variant_for(captures, constants, *target, stage, &variants);
	vec_each (variant, &variants)
		variant->label = asm_label(out);
	if (variants.count > 1) {
		asm_load(out, 4, BPF_REG_3, BPF_REG_1, offsetof(struct call_record, probe));
		asm_jump_if_imm(out, BPF_JGT, BPF_REG_3, (int32_t)last_id, unknown);
		asm_alu_imm(out, BPF_LSH, BPF_REG_3, 1);
		constants_load(constants, out, BPF_REG_4, by_probe, (last_id + 1) * sizeof(*by_probe));
		asm_alu(out, BPF_ADD, BPF_REG_4, BPF_REG_3);
		asm_load(out, 2, BPF_REG_3, BPF_REG_4, 0);
		choose_between(variants.items, 0, variants.count, out);
	}
	vec_each (variant, &variants) {
		asm_bind(out, variant->label);
		generate_examine(captures, constants, variant->target, stage, out);
		vec_free(&variant->code);
	}
	asm_bind(out, unknown);
	asm_return(out, 0);
}
