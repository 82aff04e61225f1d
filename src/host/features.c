#include "host/features.h"

#include <errno.h>
#include <unistd.h>

#include "host/bpf/calls.h"
#include "host/bpf/feature_probe.h"
#include "host/cpus.h"
#include "host/host.h"
#include "host/kernel/types.h"
#include "host/privileges.h"

struct features {
	bool tried[FEATURE_COUNT];
	struct error *lacks[FEATURE_COUNT];
};

/* Reading kernel memory is what lockdown takes away, and every probe does it. */
static int load_memory_reader(void)
{
	struct assembler code = { 0 };

	asm_address(&code, BPF_REG_1, BPF_REG_10, -8);
	asm_alu_imm(&code, BPF_MOV, BPF_REG_2, 8);
	asm_alu_imm(&code, BPF_MOV, BPF_REG_3, 0);
	asm_call(&code, BPF_FUNC_probe_read_kernel);
	asm_return(&code, 0);
	return feature_probe_load(BPF_PROG_TYPE_RAW_TRACEPOINT, &code, NULL);
}

/* If so, only the helper is missing. That shows lockdown even where securityfs is not mounted. */
static bool loads_idle_program(void)
{
	cleanup_close int program = feature_probe_load_idle(BPF_PROG_TYPE_RAW_TRACEPOINT, NULL);

	return program >= 0;
}

static struct error *try_bpf(struct host *host)
{
	cleanup_close int program = load_memory_reader();
	cleanup_close int ring = bpf_map_create(BPF_MAP_TYPE_RINGBUF, "lbrtrace_trial", 0, 0, getpagesize(), NULL);
	struct error *error;

	if (program >= 0 && ring >= 0)
		return NULL;
	error = privileges_lack(host);
	if (!error && ring >= 0 && program == -EINVAL && loads_idle_program())
		error = privileges_lockdown();
	if (error) {
		error->code = EPERM;
		return error_wrap(error, "cannot load BPF programs");
	}
	error = program < 0 ? error_os(-program, "cannot load BPF programs")
			    : error_os(-ring, "cannot make a BPF ring buffer");
	return explain_denial(
		host, error_fix(error, "use Linux 5.15 or later with CONFIG_BPF_SYSCALL and CONFIG_BPF_EVENTS"));
}

static struct error *try_fentry(struct host *host)
{
	cleanup_close int program = -1;
	struct error *error = feature_probe_load_fentry(host, &program);

	/* Other tracing programs did load, so privileges are not the cause. */
	if (error && (error->code == EPERM || error->code == EACCES))
		return error_fix(error, "use a kernel whose build and security policy allow BPF trampolines");
	return error;
}

/* Only attaching would tell, so look for the JIT's functions that came with arguments on the stack. */
static struct error *try_12_arguments(struct host *host)
{
	static const char *const witnesses[] = { "save_args", "get_nr_used_regs", "clean_stack_garbage" };
	struct type_library *library;
	struct error *error = kernel_types(host, NULL, &library);

	if (error)
		return error;
	for (size_t i = 0; i < COUNT_OF(witnesses); i++)
		if (type_library_function(library, witnesses[i], NULL))
			return NULL;
	return error_fix(error_new("this kernel's trampolines take at most 6 arguments"), "use Linux 6.6 or later");
}

/* The kernel checks privileges before it reads the probe's name, which is a bad pointer. 0 if it got that far. */
static int denial_of_perf_probe(uint32_t pmu)
{
	struct perf_event_attr event = { .type = pmu, .disabled = true, .config1 = 1 };
	cleanup_close int fd = perf_open(&event, 0, -1);

	return fd < 0 && (errno == EACCES || errno == EPERM) ? errno : 0;
}

static struct error *try_kprobe(struct host *host)
{
	cleanup_close int program = -1;
	int64_t value;
	uint32_t pmu;
	int denial;

	if (!pmu_type(host, "kprobe", &pmu))
		return error_fix(error_new("the kernel has no kprobe events"),
				 "use a kernel built with CONFIG_KPROBES and CONFIG_KPROBE_EVENTS");
	if (host_number(host, "/sys/kernel/debug/kprobes/enabled", &value) && !value)
		return error_fix(error_new("kprobes are switched off"), "write 1 to /sys/kernel/debug/kprobes/enabled");
	denial = denial_of_perf_probe(pmu);
	if (denial)
		return explain_denial(host, error_os(denial, "the kernel refuses kprobes"));
	program = feature_probe_load_idle(BPF_PROG_TYPE_KPROBE, NULL);
	return program < 0 ? explain_denial(host, error_os(-program, "the kernel refuses kprobe programs")) : NULL;
}

/* A kernel that has these links gets as far as reading the list of addresses, which is given a bad pointer. */
static struct error *try_kprobe_multi(struct host *host)
{
	LIBBPF_OPTS(bpf_link_create_opts, options, .kprobe_multi = { .cnt = 1, .addrs = (const unsigned long *)1 });
	cleanup_close int program = feature_probe_load_kprobe_multi();
	cleanup_close int link = program < 0 ? program : bpf_link_create(program, 0, BPF_TRACE_KPROBE_MULTI, &options);

	if (link == -EFAULT)
		return NULL;
	if (link == -EPERM || link == -EACCES)
		return explain_denial(host, error_os(-link, "the kernel refuses kprobe.multi links"));
	return error_fix(error_new("the kernel has no kprobe.multi links"),
			 "use Linux 5.18 or later, built with CONFIG_FPROBE");
}

/* As for kprobe.multi, with a bad pointer to the list of functions. */
static struct error *try_fentry_multi(struct host *host)
{
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = ATTACH_FENTRY_MULTI);
	cleanup_close int program = feature_probe_load_idle(BPF_PROG_TYPE_TRACING, &options);
	cleanup_close int link =
		program < 0 ? program : fentry_multi_link(program, ATTACH_FENTRY_MULTI, (const uint32_t *)1, NULL, 1);

	if (link == -EFAULT)
		return NULL;
	if (link == -EPERM || link == -EACCES)
		return explain_denial(host, error_os(-link, "the kernel refuses fentry.multi links"));
	return error_fix(error_new("the kernel has no fentry.multi links"), "use a newer one, such as Linux 7.3");
}

static struct error *try_uprobe(struct host *host)
{
	uint32_t pmu;
	int denial;

	if (uprobe_multi_works())
		return NULL;
	if (!pmu_type(host, "uprobe", &pmu))
		return error_fix(error_new("this kernel has no uprobes"), "use one built with CONFIG_UPROBE_EVENTS");
	denial = denial_of_perf_probe(pmu);
	/* No value of perf_event_paranoid would help. */
	if (denial && !privileges_read(host).has_admin)
		return error_wrap(privileges_lack_of_admin(), "the kernel refuses uprobes");
	return denial ? explain_denial(host, error_os(denial, "the kernel refuses uprobes")) : NULL;
}

static struct error *try_tail_calls(struct host *host)
{
	return explain_denial(host, feature_probe_tail_call_count());
}

static const struct {
	struct error *(*attempt)(struct host *host);
	enum feature needs;
} trials[FEATURE_COUNT] = {
	[FEATURE_BPF] = { try_bpf, FEATURE_COUNT },
	[FEATURE_FENTRY] = { try_fentry, FEATURE_BPF },
	[FEATURE_FENTRY_12_ARGUMENTS] = { try_12_arguments, FEATURE_FENTRY },
	[FEATURE_FENTRY_MULTI] = { try_fentry_multi, FEATURE_FENTRY },
	[FEATURE_KPROBE] = { try_kprobe, FEATURE_BPF },
	[FEATURE_KPROBE_MULTI] = { try_kprobe_multi, FEATURE_BPF },
	[FEATURE_UPROBE] = { try_uprobe, FEATURE_BPF },
	[FEATURE_TAIL_CALL_SAFE_TRAMPOLINE] = { try_tail_calls, FEATURE_FENTRY },
};

const struct error *feature_lack(struct host *host, enum feature feature)
{
	const struct error *before = NULL;

	if (trials[feature].needs != FEATURE_COUNT)
		before = feature_lack(host, trials[feature].needs);
	if (before)
		return before;
	if (!host->features)
		host->features = xcalloc(1, sizeof(*host->features));
	if (!host->features->tried[feature]) {
		host->features->tried[feature] = true;
		host->features->lacks[feature] = trials[feature].attempt(host);
	}
	return host->features->lacks[feature];
}

struct error *feature_require(struct host *host, enum feature feature)
{
	const struct error *lack = feature_lack(host, feature);

	return lack ? error_copy(lack) : NULL;
}

struct error *explain_denial(struct host *host, struct error *error)
{
	struct error *cause;
	char *message;

	if (!error || (error->code != EPERM && error->code != EACCES))
		return error;
	cause = privileges_denial(host, error->code);
	/* An error may pass through here on several levels. */
	if (!strstr(error->message, cause->message)) {
		message = xasprintf("%s: %s", error->message, cause->message);
		free(error->message);
		error->message = message;
	}
	error = error_fix(error, "%s", cause->fix);
	error_free(cause);
	return error;
}

void features_close(struct features *features)
{
	for (size_t i = 0; features && i < FEATURE_COUNT; i++)
		error_free(features->lacks[i]);
	free(features);
}
