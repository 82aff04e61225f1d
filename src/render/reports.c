#include "render/reports.h"

struct error *report_open(struct printer *printer, const struct report_options *options, struct event_sink *sink)
{
	(void)options;
	*sink = printer_sink(printer);
	return NULL;
}
