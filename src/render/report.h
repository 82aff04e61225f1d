/*
 * Reports a file. Which report fits is known only once the file has said what it holds, so the reporter stands between
 * the decoder and the analyzer, and chooses the analyzer's consumer at the first event.
 */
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
	bool groups_paths, shows_trees;
	uint64_t tree_depth;  /* 0 for all that was recorded */
	uint64_t top;	      /* rows in each table of a profile; 0 for all */
	const char *program;  /* whose addresses brstack gives as in its file; may be NULL */
	string_vec functions; /* patterns; empty lets the report choose */
};

/* Set the first two in a zeroed one. */
struct reporter {
	struct printer printer;
	const struct report_options *options;
	struct analyzer analyzer;
	struct event_sink chosen;
	struct summary seen;
	bool has_ended, is_inquiry;
	uint32_t first_role; /* of an inquiry */
};

/* Counts what passes, and holds the summary back for reporter_finish(). */
struct event_sink reporter_sink(struct reporter *reporter);
/* Ends the report with whatever could be read, also if reading ended in `error`, which it gives back. */
must_check struct error *reporter_finish(struct reporter *reporter, struct error *error);
void reporter_free(struct reporter *reporter);

/* The reports. Each writes to the printer's output, at the latest on the summary, which it must take. */
struct findings_sink profile_sink(struct printer *printer, const struct report_options *options);
struct findings_sink paths_sink(struct printer *printer, const struct report_options *options);
struct findings_sink sample_json_sink(struct printer *printer);
struct findings_sink folded_sink(struct printer *printer);
struct findings_sink perfetto_sink(struct printer *printer);
struct findings_sink dot_sink(struct printer *printer, const struct report_options *options);
/* The text of `perf script -F ip,brstack`, from samples or from the paths of calls. */
struct findings_sink brstack_sink(struct printer *printer, const struct report_options *options);
