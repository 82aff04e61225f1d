#include "doctor/checkup.h"

#include <bpf/btf.h>
#include <errno.h>
#include <glob.h>
#include <sys/ioctl.h>

#include "base/buffer.h"
#include "host/bpf/feature_probe.h"
#include "host/cpus.h"
#include "host/debug_search.h"
#include "host/features.h"
#include "host/host.h"
#include "host/kernel/builds.h"
#include "host/kernel/debug_registers.h"
#include "host/kernel/lines.h"
#include "host/kernel/mounts.h"
#include "host/kernel/symbols.h"
#include "host/kernel/types.h"
#include "host/privileges.h"
#include "host/user/processes.h"
#include "source/lbr/event.h"
#include "source/lbr/lbr.h"
#include "source/lbr/toll.h"

#define WITHOUT_BPF "not tried, because BPF programs do not load"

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

/* These three attach an idle program to a quiet kernel function, and detach it. */
static struct error *try_fentry(struct host *host)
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

static struct error *try_kprobe(struct host *host)
{
	cleanup_close int program = feature_probe_load_idle(BPF_PROG_TYPE_KPROBE, NULL);
	cleanup_close int event = program < 0 ? program : open_kprobe(host);

	if (event >= 0 && ioctl(event, PERF_EVENT_IOC_SET_BPF, program))
		return judge(host, -errno);
	return judge(host, event);
}

static struct error *try_kprobe_multi(struct host *host)
{
	const char *function = QUIET_FUNCTION;
	LIBBPF_OPTS(bpf_link_create_opts, options, .kprobe_multi = { .cnt = 1, .syms = &function });
	cleanup_close int program = feature_probe_load_kprobe_multi();
	cleanup_close int link = program < 0 ? program : bpf_link_create(program, 0, BPF_TRACE_KPROBE_MULTI, &options);

	return judge(host, link);
}

/* What the checks add up to. */
struct abilities {
	bool trace, hook_functions, see_addresses, use_lbr, place_probes;
};

/* Adds a check that passed with `detail`, or failed with `error`, which it frees. True if it passed. */
static bool add(struct checkup *checkup, const char *name, struct error *error, const char *detail)
{
	bool passed = !error;

	vec_push(&checkup->checks, (struct check){
					   .name = name,
					   .result = passed ? CHECK_OK : CHECK_LACKING,
					   .detail = arena_strdup(&checkup->arena, passed ? detail : error->message),
					   .fix = passed ? NULL : arena_strdup(&checkup->arena, error->fix),
				   });
	error_free(error);
	return passed;
}

static void add_untried(struct checkup *checkup, const char *name, const char *detail)
{
	vec_push(&checkup->checks, (struct check){ .name = name, .result = CHECK_UNTRIED, .detail = detail });
}

static bool check_privileges(struct host *host, struct checkup *checkup)
{
	struct privileges held = privileges_read(host);
	uint64_t namespace;

	return add(checkup, "privileges", feature_require(host, FEATURE_BPF) ?: own_pid_namespace(&namespace),
		   held.has_admin || !held.is_known
			   ? "BPF programs load"
			   : "BPF programs load, but tracing other BPF programs needs CAP_SYS_ADMIN");
}

static bool check_btf(struct host *host, struct checkup *checkup)
{
	struct type_library *library;
	struct error *error = kernel_types(host, NULL, &library);
	uint32_t count = error ? 0 : btf__type_cnt(type_library_btf(library)) - 1;

	return add(checkup, "btf", error,
		   arena_printf(&checkup->arena, "%u types, from %s", count, error ? "" : kernel_types_origin(host)));
}

static const char *mechanism_detail(struct host *host, enum feature feature)
{
	if (feature != FEATURE_FENTRY)
		return "attached and detached";
	return feature_lack(host, FEATURE_FENTRY_12_ARGUMENTS) ? "attached and detached; takes up to 6 arguments"
							       : "attached and detached; takes up to 12 arguments";
}

/* True if any of them works. */
static bool check_mechanisms(struct host *host, struct checkup *checkup)
{
	static const struct mechanism {
		const char *name;
		enum feature feature;
		struct error *(*attach)(struct host *host);
	} mechanisms[] = {
		{ "fentry", FEATURE_FENTRY, try_fentry },
		{ "kprobe", FEATURE_KPROBE, try_kprobe },
		{ "kprobe_multi", FEATURE_KPROBE_MULTI, try_kprobe_multi },
	};
	bool any = false;

	for (const struct mechanism *each = mechanisms; each < mechanisms + COUNT_OF(mechanisms); each++) {
		struct error *error;

		if (feature_lack(host, FEATURE_BPF)) {
			add_untried(checkup, each->name, WITHOUT_BPF);
			continue;
		}
		error = feature_require(host, each->feature) ?: each->attach(host);
		any |= add(checkup, each->name, error, mechanism_detail(host, each->feature));
	}
	return any;
}

/* Without privileges, what /proc and /sys say is all there is. */
static void check_lbr_claim(const struct host *host, struct checkup *checkup)
{
	struct pmu pmu = pmu_describe(host);
	struct error *absence = lbr_absence(&pmu);

	if (absence)
		add(checkup, "lbr", absence, NULL);
	else
		add_untried(checkup, "lbr",
			    arena_printf(&checkup->arena, "not tried; the kernel reports %s with %u entries",
					 lbr_kind_name(pmu.kind), pmu.depth));
}

/* How many entries are left for the traced function; negative if that cannot be measured. Closes the LBR. */
static int usable_depth(struct host *host, struct lbr *lbr)
{
	uint32_t spent = 0;
	struct error *error = lbr ? lbr_measure_toll(host, lbr_setup(lbr), true, &spent) : NULL;
	int usable = lbr && !error ? (int)(lbr_setup(lbr)->depth - spent) : -1;

	error_free(error);
	lbr_close(lbr);
	return usable;
}

static bool check_lbr(struct host *host, struct checkup *checkup)
{
	const struct lbr_setup *setup;
	cleanup_buffer struct buffer detail = { 0 };
	struct lbr *lbr = NULL, *raw = NULL;
	struct error *error;
	int usable, usable_raw;

	if (feature_lack(host, FEATURE_BPF)) {
		check_lbr_claim(host, checkup);
		return false;
	}
	error = lbr_open_for_rebuilding(host, &lbr);
	if (error)
		return add(checkup, "lbr", error, NULL);
	setup = arena_memdup(&checkup->arena, lbr_setup(lbr), sizeof(*setup));
	usable = usable_depth(host, lbr);
	error_free(lbr_open(host, (struct branch_filter){ .kinds = BRANCH_ALL }, &raw));
	usable_raw = usable_depth(host, raw);
	put_format(&detail, "%s%s, %u entries in a real snapshot", lbr_kind_name(setup->kind),
		   setup->hybrid ? " on hybrid cores" : "", setup->depth);
	if (usable >= 0)
		put_format(&detail, "; %d usable", usable);
	if (usable >= 0 && usable_raw >= 0)
		put_format(&detail, ", or %d with --branch-filter any", usable_raw);
	add(checkup, "lbr", NULL, arena_strdup(&checkup->arena, buffer_text(&detail)));
	vec_last(&checkup->checks)->lbr = setup;
	vec_last(&checkup->checks)->usable_depth = usable;
	vec_last(&checkup->checks)->usable_raw_depth = usable_raw;
	return true;
}

static void check_uprobe(struct host *host, struct checkup *checkup)
{
	if (feature_lack(host, FEATURE_BPF))
		add_untried(checkup, "uprobe", WITHOUT_BPF);
	else
		add(checkup, "uprobe", feature_require(host, FEATURE_UPROBE), "the kernel allows them, for -u");
}

static void check_tracefs(const struct host *host, struct checkup *checkup)
{
	cleanup_close int folder = -1;
	struct error *error = tracefs_open(host, &folder);

	add(checkup, "tracefs", error ? error_wrap(error, "-t cannot work") : NULL, "readable, for -t");
}

/* Debian 12 has it only under a name with a version. */
static const char *gsym_converter(const struct host *host, struct arena *arena)
{
	cleanup_free char *pattern = host_path(host, "/usr/bin/llvm-gsymutil*");
	const char *name = "llvm-gsymutil";
	glob_t found = { 0 };

	if (!glob(pattern, 0, NULL, &found))
		name = arena_strdup(arena, basename(found.gl_pathv[0]));
	globfree(&found);
	return name;
}

static void check_debug_symbols(struct host *host, struct checkup *checkup)
{
	const char *id = kernel_build(host, NULL)->id.hex, *path = NULL;
	struct error *error = kernel_debug_file(host, NULL, &path);

	if (error && error->fix && *id && !host->vmlinux) {
		const char *usual = arena_strdup(&checkup->arena, error->fix);

		error = error_fix(
			error,
			"%s. Or, in 20 MB: where this kernel's vmlinux is, run `%s --convert vmlinux --out-file "
			"%s.gsym`, and copy the result to " GSYM_FOLDER " here",
			usual, gsym_converter(host, &checkup->arena), id);
	}
	add(checkup, "debug_symbols", error, path);
}

/* True if the kernel's addresses are visible. */
static bool check_kallsyms(struct host *host, struct checkup *checkup)
{
	struct symbol_list functions = { 0 };
	struct error *error = kernel_functions(host, &functions);

	return add(checkup, "kallsyms", error,
		   arena_printf(&checkup->arena, "the addresses of %zu functions are visible", functions.count));
}

static const char *verdict(struct abilities can)
{
	if (!can.trace)
		return "Nothing can be traced until the first lack above is fixed.";
	if (!can.hook_functions)
		return "BPF programs run here, but kernel functions cannot be traced.";
	if (!can.see_addresses)
		return "Kernel functions can be traced, but without branches, since their addresses are hidden.";
	if (can.use_lbr)
		return "Kernel functions can be traced, with their branches from the LBR.";
	return can.place_probes
		       ? "Kernel functions can be traced, with their branches from probes instead of the LBR."
		       : "Kernel functions can be traced, but without branches, which need the LBR or kprobes.";
}

void checkup_run(struct host *host, struct checkup *checkup)
{
	struct abilities can = { .trace = check_privileges(host, checkup) };

	can.trace &= check_btf(host, checkup);
	can.hook_functions = check_mechanisms(host, checkup);
	can.place_probes = !feature_lack(host, FEATURE_KPROBE);
	check_uprobe(host, checkup);
	add(checkup, "breakpoints", breakpoints_prove(host), "a hardware breakpoint in the kernel fired");
	check_tracefs(host, checkup);
	can.use_lbr = check_lbr(host, checkup);
	check_debug_symbols(host, checkup);
	can.see_addresses = check_kallsyms(host, checkup);
	checkup->can_trace = can.trace;
	checkup->verdict = verdict(can);
}

void checkup_free(struct checkup *checkup)
{
	vec_free(&checkup->checks);
	arena_free(&checkup->arena);
}
