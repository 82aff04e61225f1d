#include "live/attach/tail_call_dispatch.h"

#include <bpf/bpf.h>
#include <errno.h>

static struct error *load_program(struct tail_call_dispatch *board, struct loader *loader)
{
	const struct recipe recipe = { .type = BPF_PROG_TYPE_KPROBE, .attach_type = BPF_TRACE_KPROBE_MULTI };
	cleanup(asm_free) struct assembler out = { 0 };

	asm_alu(&out, BPF_MOV, BPF_REG_6, BPF_REG_1);
	asm_call(&out, BPF_FUNC_get_attach_cookie);
	asm_alu(&out, BPF_MOV, BPF_REG_1, BPF_REG_6);
	asm_map(&out, BPF_REG_2, board->table);
	asm_alu(&out, BPF_MOV, BPF_REG_3, BPF_REG_0);
	asm_call(&out, BPF_FUNC_tail_call);
	asm_return(&out, 0);
	return loader_load_code(loader, &recipe, &out.code, &board->program);
}

struct error *tail_call_dispatch_open(struct tail_call_dispatch *board, struct loader *loader, uint32_t last_probe)
{
	board->table = bpf_map_create(BPF_MAP_TYPE_PROG_ARRAY, "lbrtrace", sizeof(last_probe), sizeof(board->program),
				      last_probe + 1, NULL);
	if (board->table < 0)
		return error_os(errno, "cannot make a table of programs");
	vec_push(&loader->program_tables, board->table);
	return load_program(board, loader);
}

struct error *tail_call_dispatch_connect(const struct tail_call_dispatch *board, uint32_t probe, int program)
{
	return bpf_map_update_elem(board->table, &probe, &program, BPF_ANY)
		       ? error_os(errno, "cannot fill a table of programs")
		       : NULL;
}
