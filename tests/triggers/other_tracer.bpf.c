/* Another tool's fexit program, which patches the function's ftrace site. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

SEC("fexit/do_mprotect_pkey")
int other_tracer(void *context)
{
	return 0;
}

char LICENSE[] SEC("license") = "Dual MIT/GPL";
