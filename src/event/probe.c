#include "event/probe.h"

const char *mechanism_name(enum mechanism mechanism)
{
	static const char *const names[MECHANISM_COUNT] = {
		[VIA_FENTRY] = "fentry",
		[VIA_FENTRY_MULTI] = "fentry.multi",
		[VIA_KPROBE] = "kprobe",
		[VIA_KPROBE_MULTI] = "kprobe.multi",
		[VIA_SYSCALL] = "syscall",
		[VIA_TRACEPOINT] = "tracepoint",
		[VIA_RAW_TRACEPOINT] = "raw_tp",
		[VIA_UPROBE] = "uprobe",
		[VIA_UPROBE_MULTI] = "uprobe.multi",
		[VIA_BLOCK] = "raw_tp",
		[VIA_RUNQ] = "raw_tp",
		[VIA_TICK] = "perf_event",
	};

	return names[mechanism];
}

const struct field *probe_field(const struct probe *probe, enum field_role role)
{
	for (size_t i = probe->field_count; i--;)
		if (probe->fields[i].role == role)
			return &probe->fields[i];
	return NULL;
}

const struct field *probe_result(const struct probe *probe)
{
	return probe_field(probe, FIELD_RESULT);
}
