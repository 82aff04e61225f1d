#include "codegen/trail.h"

#include "abi/hook.h"
#include "expr/emit.h"

void generate_trail(struct assembler *out, struct trail_call call, enum trail_action action)
{
	asm_address(out, BPF_REG_1, REG_CALL, call.trail);
	asm_load(out, 8, BPF_REG_2, REG_CALL, call.packet);
	asm_constant(out, BPF_REG_3, call.holder);
	asm_constant(out, BPF_REG_4, action);
	asm_raw(out, BPF_JMP | BPF_CALL, 0, 0, 0, GENERATED_HELPER_BASE + GENERATED_TRACK_PACKET);
}

void generate_meeting_filter(struct assembler *out, label_id drop)
{
	generate_trail(out, (struct trail_call){ .packet = offsetof(struct call_record, time_ns) }, TRAIL_WAS_MET);
	asm_jump_if_imm(out, BPF_JEQ, BPF_REG_0, 0, drop);
}
