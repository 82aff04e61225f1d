/* XDP: drops packets whose time to live is low, and large ICMP. Four breakpoints tell all its paths apart. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

SEC("xdp")
int two_drops(struct xdp_md *context)
{
	unsigned char *frame = (void *)(long)context->data, *end = (void *)(long)context->data_end;

	if (frame + 38 > end)
		return XDP_PASS;
	if (frame[12] != 8 || frame[13] != 0)
		return XDP_PASS;
	if (frame[22] < 5)
		return XDP_DROP; /* ttl */
	if (frame[23] == 1 && (frame[16] << 8 | frame[17]) > 200)
		return XDP_DROP; /* large-ping */
	return XDP_PASS;
}

char LICENSE[] SEC("license") = "Dual MIT/GPL";
