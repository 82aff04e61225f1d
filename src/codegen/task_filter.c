/* --filter-pid and --comm as BPF code. */
#include "abi/record.h"
#include "base/text.h"
#include "codegen/generate.h"
#include "expr/wildcard.h"

static void finish_filter(struct assembler *out, label_id keep)
{
	asm_return(out, 0);
	asm_bind(out, keep);
	asm_return(out, 1);
}

void generate_pid_filter(const struct task_filter *tasks, struct assembler *out)
{
	label_id keep = asm_label(out);

	if (!tasks->pids.count)
		return;
	vec_each (pid, &tasks->pids) {
		asm_jump_if_imm(out, BPF_JEQ, BPF_REG_1, (int32_t)*pid, keep);
		asm_jump_if_imm(out, BPF_JEQ, BPF_REG_2, (int32_t)*pid, keep);
	}
	finish_filter(out, keep);
}

struct error *generate_comm_filter(const struct task_filter *tasks, struct buffer *constants, struct assembler *out)
{
	label_id keep = asm_label(out);

	if (!tasks->comms.count)
		return NULL;
	asm_address(out, BPF_REG_1, BPF_REG_10, -COMM_SIZE);
	asm_constant(out, BPF_REG_2, COMM_SIZE);
	asm_call(out, BPF_FUNC_get_current_comm);
	vec_each (comm, &tasks->comms) {
		/* The kernel cuts a task's name short, so the full one would match nothing. */
		cleanup_free char *pattern = xstrndup(*comm, has_wildcard(*comm) ? SIZE_MAX : COMM_SIZE - 1);
		struct wildcard wildcard;
		struct error *error = wildcard_compile(pattern, &wildcard);

		if (error)
			return error_wrap(error, "--comm");
		asm_address(out, BPF_REG_1, BPF_REG_10, -COMM_SIZE);
		wildcard_emit(&wildcard, COMM_SIZE, constants, out);
		asm_jump_if_imm(out, BPF_JNE, BPF_REG_0, 0, keep);
	}
	finish_filter(out, keep);
	return NULL;
}
