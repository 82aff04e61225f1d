#include "live/switchboard.h"

#include <bpf/bpf.h>
#include <errno.h>

#define COPY(to, from)                                                                                                 \
	{                                                                                                              \
		.code = BPF_ALU64 | BPF_MOV | BPF_X, .dst_reg = (to), .src_reg = (from)                                \
	}
#define CALL(helper)                                                                                                   \
	{                                                                                                              \
		.code = BPF_JMP | BPF_CALL, .imm = (helper)                                                            \
	}

static struct error *load_program(struct switchboard *board, struct loader *loader)
{
	const struct recipe recipe = { .type = BPF_PROG_TYPE_KPROBE, .attach_type = BPF_TRACE_KPROBE_MULTI };
	struct bpf_insn code[] = {
		COPY(BPF_REG_6, BPF_REG_1),
		CALL(BPF_FUNC_get_attach_cookie),
		COPY(BPF_REG_1, BPF_REG_6),
		{ .code = BPF_LD | BPF_DW, .dst_reg = BPF_REG_2, .src_reg = BPF_PSEUDO_MAP_FD, .imm = board->table },
		{ 0 },
		COPY(BPF_REG_3, BPF_REG_0),
		CALL(BPF_FUNC_tail_call),
		{ .code = BPF_ALU64 | BPF_MOV, .dst_reg = BPF_REG_0 },
		{ .code = BPF_JMP | BPF_EXIT },
	};

	return loader_load_code(loader, &recipe, &(instruction_vec){ .items = code, .count = COUNT_OF(code) },
				&board->program);
}

struct error *switchboard_open(struct switchboard *board, struct loader *loader, uint32_t last_probe)
{
	board->table = bpf_map_create(BPF_MAP_TYPE_PROG_ARRAY, "lbrtrace", sizeof(last_probe), sizeof(board->program),
				      last_probe + 1, NULL);
	if (board->table < 0)
		return error_os(errno, "cannot make a table of programs");
	vec_push(&loader->program_tables, board->table);
	return load_program(board, loader);
}

struct error *switchboard_connect(const struct switchboard *board, uint32_t probe, int program)
{
	return bpf_map_update_elem(board->table, &probe, &program, BPF_ANY)
		       ? error_os(errno, "cannot fill a table of programs")
		       : NULL;
}
