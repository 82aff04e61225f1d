#include "source/lbr/event.h"

#include <errno.h>
#include <unistd.h>

#include "host/cpus.h"
#include "host/features.h"

#define EXOTIC (BRANCH_BIT(BRANCH_FAR) | BRANCH_BIT(BRANCH_OTHER))

/*
 * With USER and without TYPE_SAVE, this is the one filter for which Intel's legacy driver does not decode every
 * entry in software on each snapshot, dropping those that it cannot read.
 */
#define EVERYTHING (PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_KERNEL | PERF_SAMPLE_BRANCH_USER)

struct lbr_request lbr_request_for(struct branch_filter wanted, bool indirect_thunks)
{
	uint64_t type = PERF_SAMPLE_BRANCH_KERNEL;
	uint32_t kinds = wanted.kinds & BRANCH_ALL;

	if (wanted.call_stack)
		return (struct lbr_request){ type | PERF_SAMPLE_BRANCH_CALL_STACK, { BRANCH_CALLS, true } };
	/* A thunk is entered by a relative call or jump, and left by a return or an indirect jump. */
	if (indirect_thunks && kinds & BRANCH_BIT(BRANCH_IND_JMP))
		kinds |= BRANCH_BIT(BRANCH_REL_JMP);
	if (indirect_thunks && kinds & BRANCH_BIT(BRANCH_IND_CALL))
		kinds |= BRANCH_CALLS | BRANCH_BIT(BRANCH_RETURN) | BRANCH_BIT(BRANCH_IND_JMP);
	/* No filter selects relative jumps alone. */
	if (!kinds || kinds & BRANCH_BIT(BRANCH_REL_JMP))
		return (struct lbr_request){ EVERYTHING, { BRANCH_ALL, false } };
	/* The kernel counts one half of the far branches as calls and the other as returns. */
	if (kinds & EXOTIC)
		kinds |= BRANCH_CALLS | BRANCH_BIT(BRANCH_RETURN);
	if ((kinds & BRANCH_CALLS) == BRANCH_CALLS && kinds & BRANCH_BIT(BRANCH_RETURN))
		kinds |= EXOTIC;

	if ((kinds & BRANCH_CALLS) == BRANCH_CALLS)
		type |= PERF_SAMPLE_BRANCH_ANY_CALL;
	else if (kinds & BRANCH_BIT(BRANCH_REL_CALL))
		type |= PERF_SAMPLE_BRANCH_CALL;
	else if (kinds & BRANCH_BIT(BRANCH_IND_CALL))
		type |= PERF_SAMPLE_BRANCH_IND_CALL;
	if (kinds & BRANCH_BIT(BRANCH_JCC))
		type |= PERF_SAMPLE_BRANCH_COND;
	if (kinds & BRANCH_BIT(BRANCH_RETURN))
		type |= PERF_SAMPLE_BRANCH_ANY_RETURN;
	if (kinds & BRANCH_BIT(BRANCH_IND_JMP))
		type |= PERF_SAMPLE_BRANCH_IND_JUMP;
	return (struct lbr_request){ type, { kinds, false } };
}

/* The generic cycles event finds the right PMU on hybrid CPUs too. With no period it never interrupts. */
int lbr_event_open(const struct lbr_request *request, uint32_t cpu)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_HARDWARE,
		.config = PERF_COUNT_HW_CPU_CYCLES,
		.sample_type = PERF_SAMPLE_BRANCH_STACK,
		.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED,
		.pinned = 1,
		.exclude_guest = 1, /* else this and a KVM guest with a mediated PMU shut each other out */
		.branch_sample_type = request->sample_type,
	};
	int fd = perf_open(&attr, -1, (int)cpu);

	return fd < 0 ? -errno : fd;
}

bool lbr_event_read(int fd, uint64_t *enabled_ns)
{
	uint64_t count_and_time[2];

	if (read(fd, count_and_time, sizeof(count_and_time)) != sizeof(count_and_time))
		return false;
	*enabled_ns = count_and_time[1];
	return true;
}

bool lbr_is_taken(const struct lbr_request *request, uint32_t cpu)
{
	cleanup_close int event = lbr_event_open(request, cpu);
	uint64_t enabled_ns;

	return event >= 0 && !lbr_event_read(event, &enabled_ns);
}

struct error *lbr_absence(const struct pmu *pmu)
{
	static const char fix[] = "use an Intel CPU, or AMD Zen 4 or later";

	if (pmu->has_brs && pmu->kind != LBR_AMD_V2)
		return error_fix(error_new("this CPU has AMD Branch Sampling (Zen 3), which gives no snapshots"), fix);
	if (pmu->depth)
		return NULL;
	if (pmu->is_virtual)
		return error_fix(
			error_new("this virtual machine has no %s", pmu->present ? "LBR" : "PMU, and so no LBR"),
			"run on bare metal, or have the hypervisor pass the PMU and LBR through");
	if (pmu->kind != LBR_UNKNOWN)
		return error_fix(
			error_new("the CPU has %s, but the kernel does not drive it", lbr_kind_name(pmu->kind)),
			"use a newer kernel, and see 'Performance Events' in dmesg");
	if (!pmu->present)
		return error_fix(error_new("the kernel found no PMU, and so no LBR"),
				 "see 'Performance Events' in dmesg");
	return error_fix(error_new("this CPU has no LBR"), fix);
}

static struct error *unsupported(struct host *host, const struct lbr_request *request, struct error *plain)
{
	struct pmu pmu = pmu_describe(host);
	struct error *absence = lbr_absence(&pmu);

	if (absence)
		return error_first(absence, plain);
	if (plain->code == ENOENT)
		return error_fix(plain, "no PMU serves that CPU; see 'Performance Events' in dmesg");
	if (request->recorded.call_stack)
		return error_fix(plain, "call_stack needs Intel Haswell or later");
	if (request->sample_type != EVERYTHING)
		return error_fix(plain, "this CPU may not have that filter; try without --branch-filter");
	return error_fix(plain, "the PMU refuses to record branches; see 'Performance Events' in dmesg");
}

struct error *lbr_open_error(struct host *host, const struct lbr_request *request, uint32_t cpu, int code)
{
	struct error *error = error_os(code, "cannot switch on the LBR of CPU %u", cpu);

	switch (code) {
	case ENOENT:
	case EOPNOTSUPP:
	case EINVAL:
		return unsupported(host, request, error);
	case EBUSY:
		return error_fix(error,
				 "Intel PT or BTS is in use and excludes it; stop that perf session or debugger");
	case ENODEV:
		return error_fix(error, "that CPU is offline; try again");
	case EMFILE:
	case ENFILE:
		return error_fix(error, "each CPU needs a descriptor; raise the limit with ulimit -n");
	case ENOSYS:
		return error_fix(error, "use a kernel built with CONFIG_PERF_EVENTS");
	default:
		return explain_denial(host, error);
	}
}

struct error *lbr_conflict(uint32_t cpu)
{
	struct error *error =
		error_new("another perf user holds the LBR of CPU %u with a different filter, or every counter", cpu);

	error->code = EBUSY;
	return error_fix(error, "stop it (perf record -b, a profiler, another lbrtrace), or use the same filter");
}
