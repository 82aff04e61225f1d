#include "doctor/checkup_attach.h"

#include <errno.h>
#include <sys/ioctl.h>

#include "host/bpf/feature_probe.h"
#include "host/features.h"
#include "host/perf_events.h"
#include "host/settings.h"

/* Judges a descriptor or a negative errno. With ftrace switched off, even a probe that attaches never fires. */
static struct error *judge(struct host *host, int status)
{
	int64_t enabled = 1;
	bool has_ftrace = host_number(host, "/proc/sys/kernel/ftrace_enabled", &enabled);
	struct error *error;

	if (!enabled)
		return error_fix(error_new("ftrace is switched off, so probes on kernel functions cannot fire"),
				 "set kernel.ftrace_enabled to 1");
	if (status >= 0)
		return NULL;
	error = error_fix(error_os(-status, "cannot attach to " QUIET_FUNCTION), "%s",
			  has_ftrace ? "see dmesg for the kernel's reason"
				     : "use a kernel built with CONFIG_FUNCTION_TRACER and CONFIG_DYNAMIC_FTRACE");
	return explain_denial(host, error);
}

struct error *checkup_attach_fentry(struct host *host)
{
	cleanup_close int program = -1;
	cleanup_close int link = -1;
	struct error *error = feature_probe_load_fentry(host, &program);

	if (error)
		return error;
	link = bpf_raw_tracepoint_open(NULL, program);
	return judge(host, link);
}

static int open_kprobe(const struct host *host)
{
	struct perf_event_attr attr = { .kprobe_func = (uintptr_t)QUIET_FUNCTION };
	int fd;

	if (!pmu_type(host, "kprobe", &attr.type))
		return -ENOENT;
	fd = perf_open(&attr, 0, -1);
	return fd < 0 ? -errno : fd;
}

struct error *checkup_attach_kprobe(struct host *host)
{
	cleanup_close int program = feature_probe_load_idle(BPF_PROG_TYPE_KPROBE, NULL);
	cleanup_close int event = program < 0 ? program : open_kprobe(host);

	if (event >= 0 && ioctl(event, PERF_EVENT_IOC_SET_BPF, program))
		return judge(host, -errno);
	return judge(host, event);
}

struct error *checkup_attach_kprobe_multi(struct host *host)
{
	const char *function = QUIET_FUNCTION;
	LIBBPF_OPTS(bpf_link_create_opts, options, .kprobe_multi = { .cnt = 1, .syms = &function });
	cleanup_close int program = feature_probe_load_kprobe_multi();
	cleanup_close int link = program < 0 ? program : bpf_link_create(program, 0, BPF_TRACE_KPROBE_MULTI, &options);

	return judge(host, link);
}
