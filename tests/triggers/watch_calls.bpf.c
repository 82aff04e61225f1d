/* For --load: a program that attaches by its section, one that cannot, and a map that asks to be pinned. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, int);
	__type(value, int);
	__uint(pinning, LIBBPF_PIN_BY_NAME);
} watched SEC(".maps");

SEC("raw_tp/task_rename")
int on_rename(void *context)
{
	return 7;
}

SEC("xdp")
int untyped(void *context)
{
	return XDP_PASS;
}

char LICENSE[] SEC("license") = "Dual MIT/GPL";
