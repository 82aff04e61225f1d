/* Reports with one line for each branch stack. */
#pragma once

#include "render/reports.h"

struct event_sink sample_json_sink(struct printer *printer);
/* The text of `perf script -F ip,brstack`, from samples or from the paths of calls. */
struct event_sink brstack_sink(struct printer *printer, const struct report_options *options);
