#include "render/reports.h"

#include "render/sample.h"

struct error *report_open(struct printer *printer, const struct report_options *options, struct event_sink *sink)
{
	const struct session *session = catalog_session(printer->catalog);

	if (options->format == REPORT_BRSTACK)
		*sink = brstack_sink(printer, options);
	else if (options->format == REPORT_JSON && session->is_sampled)
		*sink = sample_json_sink(printer);
	else
		*sink = printer_sink(printer);
	return NULL;
}
