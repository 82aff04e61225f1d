/* The reports of paths, and the formats of other tools. Each sink owns its context. */
#pragma once

#include "render/reports.h"

struct event_sink paths_sink(struct printer *printer, const struct report_options *options);
struct event_sink folded_sink(struct printer *printer);
struct event_sink perfetto_sink(struct printer *printer);
struct event_sink dot_sink(struct printer *printer, const struct report_options *options);
