#include "live/kprobe.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"

#define KPROBE_PMU_TYPE "/sys/bus/event_source/devices/kprobe/type"
#define PERF_LINK_KPROBE 3
#define PERF_LINK_KRETPROBE 4
#define OPEN_TRIES 3

/* The members of struct bpf_link_info that the oldest supported headers lack. */
struct kprobe_link_info {
	uint32_t type, id, program_id;
	union {
		struct {
			uint64_t addresses;
			uint32_t count, flags;
			uint64_t missed;
		} multi;
		struct {
			uint32_t type;
			uint64_t name;
			uint32_t name_length, offset;
			uint64_t address, missed;
		} perf;
	};
};

struct error *perf_event_link_in(pid_t pid, struct perf_event_attr *event, int program, uint64_t cookie, int *link)
{
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = cookie);
	cleanup_close int fd = -1;

	event->size = sizeof(*event);
	/* Any CPU will do, but it can go offline just now. */
	for (int tries = 0; fd < 0 && (!tries || errno == ENODEV) && tries < OPEN_TRIES; tries++)
		fd = (int)syscall(SYS_perf_event_open, event, pid, pid < 0 ? sched_getcpu() : -1, -1,
				  PERF_FLAG_FD_CLOEXEC);
	if (fd < 0)
		return error_os(errno, "the kernel refuses the probe");
	*link = bpf_link_create(program, fd, BPF_PERF_EVENT, &options);
	return *link < 0 ? error_os(errno, "cannot attach to the probe") : NULL;
}

struct error *perf_event_link(struct perf_event_attr *event, int program, uint64_t cookie, int *link)
{
	return perf_event_link_in(-1, event, program, cookie, link);
}

struct error *kprobe_link(int program, uint64_t address, const char *name, bool at_return, uint64_t cookie, int *link)
{
	struct perf_event_attr event = { .config = at_return ? PMU_CONFIG_RETURN : 0,
					 .kprobe_func = (uintptr_t)name,
					 .kprobe_addr = address };
	struct error *error;
	int64_t type;

	if (!file_read_number(KPROBE_PMU_TYPE, &type))
		return error_new("cannot read " KPROBE_PMU_TYPE);
	event.type = type;
	error = perf_event_link(&event, program, cookie, link);
	if (!error || error->code != EINVAL)
		return error;
	error_free(error);
	return error_new("the kernel forbids kprobes there");
}

struct error *kprobe_multi_link(int program, const uint64_t *addresses, const char **names, const uint64_t *cookies,
				size_t count, bool at_return, int *link)
{
	LIBBPF_OPTS(bpf_link_create_opts, options,
		    .kprobe_multi = { .flags = at_return ? BPF_F_KPROBE_MULTI_RETURN : 0,
				      .cnt = count,
				      .syms = names,
				      .addrs = (const unsigned long *)addresses,
				      .cookies = (const __u64 *)cookies });

	*link = bpf_link_create(program, 0, BPF_TRACE_KPROBE_MULTI, &options);
	return *link < 0 ? error_os(errno, "kprobe.multi refuses it") : NULL;
}

uint64_t kprobe_link_missed(int link)
{
	struct kprobe_link_info info = { 0 };
	uint32_t size = sizeof(info);

	if (bpf_obj_get_info_by_fd(link, &info, &size))
		return 0;
	if (info.type == BPF_LINK_TYPE_KPROBE_MULTI)
		return info.multi.missed;
	if (info.type == BPF_LINK_TYPE_PERF_EVENT &&
	    (info.perf.type == PERF_LINK_KPROBE || info.perf.type == PERF_LINK_KRETPROBE))
		return info.perf.missed;
	return 0;
}
