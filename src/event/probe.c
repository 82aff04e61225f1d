#include "event/probe.h"

const char *mechanism_name(enum mechanism mechanism)
{
	static const char *const names[MECHANISM_COUNT] = {
		[VIA_FENTRY] = "fentry",
		[VIA_KPROBE] = "kprobe",
		[VIA_KPROBE_MULTI] = "kprobe.multi",
	};

	return names[mechanism];
}

const struct field *probe_result(const struct probe *probe)
{
	for (size_t i = probe->field_count; i--;)
		if (probe->fields[i].role == FIELD_RESULT)
			return &probe->fields[i];
	return NULL;
}
