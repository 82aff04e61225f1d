#include "live/attach/links.h"

#include <errno.h>
#include <sched.h>
#include <unistd.h>

#include "host/bpf/calls.h"
#include "live/process/progress.h"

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

struct error *raw_tracepoint_link(struct linking linking, const char *tracepoint)
{
	int link = bpf_raw_tracepoint_open(tracepoint, linking.program);

	if (link < 0)
		return error_os(errno, "cannot attach to %s", tracepoint ?: "a trampoline");
	vec_push(linking.links, link);
	return NULL;
}

struct error *perf_event_link(struct linking linking, struct perf_event_attr *event, pid_t pid, uint64_t cookie)
{
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = cookie);
	cleanup_close int fd = -1;
	int link;

	/* Any CPU will do, but it can go offline just now. */
	for (int tries = 0; fd < 0 && (!tries || errno == ENODEV) && tries < OPEN_TRIES; tries++)
		fd = perf_open(event, pid, pid < 0 ? sched_getcpu() : -1);
	if (fd < 0)
		return error_os(errno, "the kernel refuses the probe");
	link = bpf_link_create(linking.program, fd, BPF_PERF_EVENT, &options);
	if (link < 0)
		return error_os(errno, "cannot attach to the probe");
	vec_push(linking.links, link);
	return NULL;
}

struct error *kprobe_link(struct linking linking, const struct host *host, uint64_t address, const char *name,
			  uint64_t cookie)
{
	struct perf_event_attr event = { .config = linking.at_return ? PMU_CONFIG_RETURN : 0,
					 .kprobe_func = (uintptr_t)name,
					 .kprobe_addr = address };
	struct error *error;

	if (!pmu_type(host, "kprobe", &event.type))
		return error_new("cannot read " PMU_FOLDER "kprobe/type");
	error = perf_event_link(linking, &event, -1, cookie);
	if (!error || error->code != EINVAL)
		return error;
	error_free(error);
	return error_new("the kernel forbids kprobes there");
}

struct error *kprobe_multi_link(struct linking linking, const uint64_t *addresses, const char **names,
				const uint64_t *cookies, size_t count)
{
	LIBBPF_OPTS(bpf_link_create_opts, options,
		    .kprobe_multi = { .flags = linking.at_return ? BPF_F_KPROBE_MULTI_RETURN : 0,
				      .cnt = count,
				      .syms = names,
				      .addrs = (const unsigned long *)addresses,
				      .cookies = (const __u64 *)cookies });
	int link = bpf_link_create(linking.program, 0, BPF_TRACE_KPROBE_MULTI, &options);

	if (link < 0)
		return error_os(errno, "kprobe.multi refuses it");
	vec_push(linking.links, link);
	return NULL;
}

uint64_t link_missed(int link)
{
	struct kprobe_link_info info = { 0 };

	if (read_bpf_info(link, &info))
		return 0;
	if (info.type == BPF_LINK_TYPE_KPROBE_MULTI)
		return info.multi.missed;
	if (info.type == BPF_LINK_TYPE_PERF_EVENT &&
	    (info.perf.type == PERF_LINK_KPROBE || info.perf.type == PERF_LINK_KRETPROBE))
		return info.perf.missed;
	return 0;
}

void links_close(fd_vec *links, const struct log *log)
{
	cleanup(progress_end) struct progress progress = progress_start(log, "detaching", links->count);

	while (links->count) {
		close_after(links, links->count - 1);
		progress_advance(&progress, 1);
	}
	vec_free(links);
}

void close_after(fd_vec *descriptors, size_t kept)
{
	while (descriptors->count > kept)
		close(descriptors->items[--descriptors->count]);
}
