#include "live/attach/templates.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <string.h>

#include "bpf/hooks.skeleton.h"

/* As src/bpf names them. */
static const char *const names[TEMPLATE_COUNT] = {
	[TEMPLATE_SINGLE] = "on_single",
	[TEMPLATE_ENTRY] = "on_entry",
	[TEMPLATE_EXIT] = "on_exit",
	[TEMPLATE_CATCH] = "on_catch",
	[TEMPLATE_SITE] = "on_site",
	[TEMPLATE_GAUGE] = "on_gauge",
	[TEMPLATE_BREAKPOINT] = "on_breakpoint",
	[TEMPLATE_FORK] = "on_fork",
	[TEMPLATE_TASK_FREE] = "on_task_free",
	[TEMPLATE_LEAVING_CPU] = "on_leaving_cpu",
	[TEMPLATE_CALLEE_ENTRY] = "on_callee_entry",
	[TEMPLATE_CALLEE_EXIT] = "on_callee_exit",
	[TEMPLATE_READ_PACKET] = "read_packet",
	[TEMPLATE_TRACK_PACKET] = "track_packet",
	[TEMPLATE_BLOCK_INSERT] = "on_block_insert",
	[TEMPLATE_BLOCK_MERGE] = "on_block_merge",
	[TEMPLATE_BLOCK_REQUEUE] = "on_block_requeue",
	[TEMPLATE_BLOCK_ISSUE] = "on_block_issue",
	[TEMPLATE_BLOCK_COMPLETE] = "on_block_complete",
	[TEMPLATE_WAKEUP] = "on_wakeup",
	[TEMPLATE_SWITCH] = "on_switch",
};

/* libbpf hands out relocated code only as it is about to load it, so it gets an empty program to load instead. */
static int keep_code(struct bpf_program *program, struct bpf_prog_load_opts *options, long cookie)
{
	struct bpf_insn empty[] = { { .code = BPF_ALU64 | BPF_MOV }, { .code = BPF_JMP | BPF_EXIT } };
	struct templates *templates = (struct templates *)cookie;
	size_t count = bpf_program__insn_cnt(program);

	for (size_t id = 0; id < TEMPLATE_COUNT; id++)
		if (!strcmp(bpf_program__name(program), names[id]))
			templates->code[id] = (instruction_vec){
				xmemdup(bpf_program__insns(program), count * sizeof(struct bpf_insn)), count, count
			};
	options->func_info = options->line_info = NULL;
	options->func_info_cnt = options->line_info_cnt = 0;
	return bpf_program__set_insns(program, empty, COUNT_OF(empty));
}

struct error *templates_open(struct templates *templates, const char *btf_path, bool with_waits, bool with_packets)
{
	LIBBPF_OPTS(bpf_object_open_opts, opening, .btf_custom_path = btf_path);
	LIBBPF_OPTS(libbpf_prog_handler_opts, handling, .cookie = (long)templates, .prog_prepare_load_fn = keep_code);
	int handler = libbpf_register_prog_handler("lbrtrace", BPF_PROG_TYPE_RAW_TRACEPOINT, 0, &handling);
	size_t size;
	const void *bytes = hooks__elf_bytes(&size);
	struct bpf_object *object = handler < 0 ? NULL : bpf_object__open_mem(bytes, size, &opening);
	int status = object ? 0 : -errno;

	for (size_t id = TEMPLATE_READ_PACKET; object && id < TEMPLATE_COUNT; id++)
		bpf_program__set_autoload(bpf_object__find_program_by_name(object, names[id]),
					  id <= TEMPLATE_TRACK_PACKET ? with_packets : with_waits);
	status = status ?: bpf_object__load(object);
	bpf_object__close(object);
	libbpf_unregister_prog_handler(handler);
	if (status)
		return error_fix(error_os(-status, "cannot fit the BPF programs to this kernel"),
				 "-v shows the details");
	return NULL;
}

void templates_close(struct templates *templates)
{
	for (size_t id = 0; id < TEMPLATE_COUNT; id++)
		vec_free(&templates->code[id]);
}
