#include "host/net/pass_through.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>
#include <linux/pkt_cls.h>

#include "base/text.h"
#include "host/bpf/programs.h"

static const char *const names[] = {
	[HOOK_XDP] = "lbrtrace_xdp",
	[HOOK_INGRESS] = "lbrtrace_tc_in",
	[HOOK_EGRESS] = "lbrtrace_tc_out",
};

bool is_pass_through(const char *program_name)
{
	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (starts_with(program_name, names[i]))
			return true;
	return false;
}

/* A trampoline attaches only to a function that BTF describes. Returns its id, or a negative errno value. */
static int describe(struct btf *btf, enum packet_hook hook)
{
	int result = btf__add_int(btf, "int", sizeof(int), BTF_INT_SIGNED);
	int context = btf__add_ptr(btf, btf__add_struct(btf, hook == HOOK_XDP ? "xdp_md" : "__sk_buff", 0));
	int prototype = btf__add_func_proto(btf, result);
	int status = btf__add_func_param(btf, hook == HOOK_XDP ? "ctx" : "skb", context);
	int function = status ?: btf__add_func(btf, names[hook], BTF_FUNC_GLOBAL, prototype);

	return function < 0 ? function : btf__load_into_kernel(btf) ?: function;
}

/* Returns a descriptor, or a negative errno value. */
static int load(struct btf *btf, enum packet_hook hook)
{
	/* TC_ACT_UNSPEC, which tcx calls TCX_NEXT, lets the later filters run. */
	const struct bpf_insn code[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = hook == HOOK_XDP ? XDP_PASS : TC_ACT_UNSPEC },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	int function = describe(btf, hook);
	struct bpf_func_info info = { .type_id = function };
	LIBBPF_OPTS(bpf_prog_load_opts, options, .prog_btf_fd = btf__fd(btf), .func_info = &info, .func_info_cnt = 1,
		    .func_info_rec_size = sizeof(info));

	if (function < 0)
		return function;
	return bpf_prog_load(hook == HOOK_XDP ? BPF_PROG_TYPE_XDP : BPF_PROG_TYPE_SCHED_CLS, names[hook], "GPL", code,
			     COUNT_OF(code), &options);
}

struct error *pass_through_load(struct pass_through *pass)
{
	struct btf *btf = btf__new_empty();

	pass->program = btf ? load(btf, pass->hook) : -ENOMEM;
	btf__free(btf);
	if (pass->program < 0)
		return error_os(-pass->program, "cannot load a pass-through for %s", hook_name(pass->hook));
	pass->id = program_id_of(pass->program);
	return NULL;
}
