#include "host/bpf/fentry_multi.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The `link_create` of union bpf_attr, with its `tracing_multi`. The kernel wants the padding zero too. */
struct link_request {
	uint32_t program, target, attach_type, flags;
	uint64_t btf_ids, cookies;
	uint32_t count, padding;
};

int fentry_multi_link(int program, enum bpf_attach_type type, const uint32_t *btf_ids, const uint64_t *cookies,
		      uint32_t count)
{
	struct link_request request = { .program = program,
					.attach_type = type,
					.btf_ids = (uintptr_t)btf_ids,
					.cookies = (uintptr_t)cookies,
					.count = count };
	int link = (int)syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof(request));

	return link < 0 ? -errno : link;
}
