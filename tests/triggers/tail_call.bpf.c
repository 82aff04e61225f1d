/* XDP: `tail_caller` calls a subprogram, then jumps to slot 0 of `jumps`, which a test fills with `tail_callee`. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} jumps SEC(".maps");

static __noinline int is_empty(const struct xdp_md *ctx)
{
	return ctx->data == ctx->data_end;
}

SEC("xdp")
int tail_callee(struct xdp_md *ctx)
{
	return XDP_PASS;
}

SEC("xdp")
int tail_caller(struct xdp_md *ctx)
{
	if (!is_empty(ctx))
		bpf_tail_call(ctx, &jumps, 0);
	return XDP_DROP;
}

char LICENSE[] SEC("license") = "Dual MIT/GPL";
