#include "host/bpf/calls.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "host/bpf/feature_probe.h"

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

#define UPROBE_MULTI_RETURN 1

int uprobe_multi_create(int program, const struct uprobe_set *set)
{
	const struct {
		uint32_t program, target, attach_type, link_flags;
		const char *path;
		const uint64_t *offsets, *semaphores, *cookies;
		uint32_t count, flags, pid, padding;
	} attributes = {
		.program = program,
		.attach_type = ATTACH_UPROBE_MULTI,
		.path = set->path,
		.offsets = set->offsets,
		.semaphores = set->semaphores,
		.cookies = set->cookies,
		.count = set->count,
		.flags = set->at_return ? UPROBE_MULTI_RETURN : 0,
		.pid = set->pid,
	};

	return (int)syscall(SYS_bpf, BPF_LINK_CREATE, &attributes, sizeof(attributes));
}

/* A directory takes no probe, so the error tells how far the kernel got. */
static int refusal_for(int program, pid_t pid)
{
	const uint64_t offset = 0;
	const struct uprobe_set set = { .path = "/", .offsets = &offset, .count = 1, .pid = pid };
	cleanup_close int link = uprobe_multi_create(program, &set);

	return link < 0 ? errno : 0;
}

bool uprobe_multi_works(void)
{
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = ATTACH_UPROBE_MULTI);
	cleanup_close int program = feature_probe_load_idle(BPF_PROG_TYPE_KPROBE, &options);

	/* The check for a negative pid came with the fix for threads. */
	return program >= 0 && refusal_for(program, 0) == EBADF && refusal_for(program, -1) == EINVAL;
}
