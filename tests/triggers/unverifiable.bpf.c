/* Reads a packet without checking its length, which the verifier refuses. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

SEC("xdp")
int unchecked(struct xdp_md *context)
{
	return *(unsigned char *)(long)context->data;
}

char LICENSE[] SEC("license") = "Dual MIT/GPL";
