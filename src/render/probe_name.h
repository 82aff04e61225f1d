/* How a probe is named, the same in every report. */
#pragma once

#include "event/probe.h"
#include "render/json.h"
#include "render/style.h"

static inline void probe_put_text(struct buffer *out, const struct style *style, const struct probe *probe)
{
	put_ink(out, style, INK_NAME);
	if (probe->module) {
		put_safe(out, probe->module);
		put_char(out, ':');
	}
	put_safe(out, probe->name);
	put_ink(out, style, INK_PLAIN);
	if (probe->has_namesake) {
		put_char(out, '@');
		put_hex(out, probe->address);
	}
}

static inline void probe_put_json(struct buffer *out, const struct probe *probe)
{
	json_string(out, "probe", probe->name);
	json_string(out, "module", probe->module);
	if (probe->has_namesake)
		json_address(out, "address", probe->address);
}
