/* A security policy that lets no fentry or fexit program load. */
#include <asm-generic/errno-base.h>
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

SEC("lsm/bpf")
int refuse_fentry(__u64 *arguments)
{
	__u32 type = 0;

	bpf_probe_read_kernel(&type, sizeof(type),
			      (void *)arguments[1] + __builtin_offsetof(union bpf_attr, prog_type));
	if ((int)arguments[0] != BPF_PROG_LOAD || type != BPF_PROG_TYPE_TRACING)
		return 0;
	/* Keeps the branch: the verifier cannot bound a result that is computed. */
	asm volatile("");
	return -EPERM;
}

char LICENSE[] SEC("license") = "Dual MIT/GPL";
