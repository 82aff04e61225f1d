/* The ways to report a file. Each is an event sink that writes to a printer's output, at the latest on the summary. */
#pragma once

#include "render/event/printer.h"

#define REPORT_FORMAT_WORDS "text|json|folded|perfetto|dot|brstack"

enum report_format {
	REPORT_TEXT,
	REPORT_JSON,
	REPORT_FOLDED,
	REPORT_PERFETTO,
	REPORT_DOT,
	REPORT_BRSTACK,
};

struct report_options {
	enum report_format format;
	bool groups_paths;
	uint64_t top;	      /* rows in each table of a profile; 0 for all */
	const char *program;  /* whose addresses brstack gives as in its file; may be NULL */
	string_vec functions; /* patterns; empty lets the report choose */
};

/* Picks by the options and by what the catalog's session says that the file holds. The sink has a summary. */
must_check struct error *report_open(struct printer *printer, const struct report_options *options,
				     struct event_sink *sink);
