/* The rows of `stat`, merged by their keys as those are shown, with their exemplars. */
#pragma once

#include "analyze/profile/distribution.h"
#include "base/table.h"
#include "render/event/printer.h"

struct exemplar {
	wide rank;
	char *shown; /* the event, in the table's format */
};

struct key_part {
	const char *name;
	char *text, *json; /* `json` is NULL if it could not be read */
	char *lines;	   /* of a stack, which `text` has on one line */
};

struct total {
	const struct probe *probe;
	vec(struct key_part) key;
	bool is_other;
	uint64_t count, errors;
	struct distribution measures[MEASURES_MAX];
	vec(struct exemplar) exemplars; /* the greatest first */
};

typedef vec(struct total *) total_vec;

struct stat_table;

struct stat_format {
	/* Appends the totals, the weightiest first, to the output. */
	void (*put)(const struct stat_table *table, const total_vec *totals, uint64_t elapsed_ns);
	const struct event_format *events;
	bool is_cumulative; /* and replaces the output file each time */
};

extern const struct stat_format text_stats, json_stats, prometheus_stats;

struct stat_table {
	const struct stat_format *format;
	const struct stat_spec *spec;
	struct printer *printer;   /* its output, catalog and style are the table's too */
	const char *replaced_path; /* for a cumulative format; NULL to append to the output */
	bool is_brief;		   /* a table without histograms */

	struct table totals; /* by the hash of probe and key */
	size_t keyed_count;
	vec(struct early_exemplar) early;
};

/* Merges the kernel's rows, and prints the table whenever it is told to show it. */
struct stat_sink stat_table_sink(struct stat_table *table);
/* Takes events as exemplars, and prints the summary. */
struct findings_sink stat_table_event_sink(struct stat_table *table);
void stat_table_free(struct stat_table *table);

/* For the formats. */
void put_wide(struct buffer *out, wide value);
/* The measure that "sum" is of: --sum, else --hist. NULL if there is neither. */
const struct measure_spec *summed_measure(const struct stat_spec *spec);
