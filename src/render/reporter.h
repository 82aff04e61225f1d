/* Stands between the decoder and the report, which can be chosen only once the file has said what it holds. */
#pragma once

#include "render/reports.h"

/* Set the first two in a zeroed one. */
struct reporter {
	struct printer printer;
	const struct report_options *options;
	struct event_sink chosen;
	struct summary seen;
	bool has_ended;
};

struct event_sink reporter_sink(struct reporter *reporter);
/* Ends the report with whatever could be read, also if reading ended in `error`, which it gives back. */
must_check struct error *reporter_finish(struct reporter *reporter, struct error *error);
void reporter_free(struct reporter *reporter);
