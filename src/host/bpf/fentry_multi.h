/* One link for the trampolines of many functions. The oldest supported libbpf and headers do not know these. */
#pragma once

#include <bpf/bpf.h>

/* BPF_TRACE_FENTRY_MULTI and BPF_TRACE_FEXIT_MULTI */
#define ATTACH_FENTRY_MULTI ((enum bpf_attach_type)59)
#define ATTACH_FEXIT_MULTI ((enum bpf_attach_type)60)

/* The ids are of functions in the BTF that the program was loaded against. Gives a descriptor or a negative errno. */
int fentry_multi_link(int program, enum bpf_attach_type type, const uint32_t *btf_ids, const uint64_t *cookies,
		      uint32_t count);
