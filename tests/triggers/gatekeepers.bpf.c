/* A socket filter and a cgroup program, each with two ways to refuse. The comments name them for tests. */
#include <linux/bpf.h>

#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

SEC("socket")
int sieve(struct __sk_buff *skb)
{
	if (skb->protocol != bpf_htons(0x800))
		return 0; /* not-ip */
	if (skb->len > 200)
		return 0; /* long */
	return (int)skb->len;
}

SEC("cgroup/connect4")
int doorman(struct bpf_sock_addr *address)
{
	if (address->user_port == bpf_htons(25))
		return 0; /* mail */
	if (address->user_ip4 == bpf_htonl(0x7f000063))
		return 0; /* host */
	return 1;
}

/* The kernel runs no handler of a breakpoint inside this kind of program. */
SEC("tracepoint/syscalls/sys_enter_umask")
int onlooker(void *context)
{
	return bpf_get_smp_processor_id() ? 1 : 0;
}

char LICENSE[] SEC("license") = "Dual MIT/GPL";
