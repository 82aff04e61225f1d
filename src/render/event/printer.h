/* Prints events with their findings, live or from a file. Other reports borrow its output, catalog and style. */
#pragma once

#include "analyze/findings.h"
#include "base/output.h"
#include "base/table.h"
#include "render/style.h"

struct printer;

/* A format is these three functions. They append to the printer's output; `summary` may be NULL. */
struct event_format {
	void (*event)(struct printer *printer, const struct event *event, const struct findings *findings);
	void (*loss)(struct printer *printer, uint64_t count);
	void (*summary)(struct printer *printer, const struct summary *summary);
};

extern const struct event_format text_events, json_events;

#define SHOWN_PATHS 8

struct shown_path {
	struct path path;
	struct buffer text;
	uint64_t second; /* debug symbols may have come since */
};

/* Text that is the same for many events in a row, kept because making it again is most of an event's cost. */
struct text_memo {
	uint64_t second;
	struct call_record origin; /* whose CPU and task `task` shows */
	struct buffer clock, task;
	struct table labels; /* by probe: what stands before each argument, and after the last */
	struct shown_path paths[SHOWN_PATHS];
	size_t paths_kept;
};

struct printer {
	const struct event_format *format;
	struct output *output;
	struct catalog *catalog;
	struct style style;
	const struct log *log;
	bool explains;	  /* --why */
	bool shows_paths; /* of causes too: --view was given */

	struct buffer scratch;
	struct text_memo memo;
};

/* Prints each event as it comes, and asks for the findings that the style shows. */
struct findings_sink printer_sink(struct printer *printer);
/* Prints the format's summary, flushes, and announces the end. */
must_check struct error *printer_finish(struct printer *printer, const struct summary *summary);
void printer_free(struct printer *printer);
/* The line on standard error that ends a run. */
void announce_summary(const struct log *log, const struct session *session, const struct summary *summary);

/* For what is built on an event: "name(arguments) = result", and the members of its JSON object. */
void event_put_call(struct printer *printer, const struct event *event);
void event_put_members(struct printer *printer, const struct event *event, const struct findings *findings);

/* How a probe is named, the same in every report. */
void probe_put_text(struct buffer *out, const struct style *style, const struct probe *probe);
void probe_put_json(struct buffer *out, const struct probe *probe);
