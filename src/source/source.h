/*
 * A branch source tells which branches a call took. The plan asks each what it can see and at what cost, the tracer
 * arms and disarms it, and analysis has it decode what it added to an event.
 */
#pragma once

#include "abi/gauge.h"
#include "analyze/path/path.h"
#include "base/buffer.h"
#include "codegen/target.h"
#include "event/event.h"

/* Which paths the user wants. */
struct path_request {
	enum branch_source source;
	struct branch_filter branch_filter;
	uint64_t depth, max_probes;
	double max_overhead; /* a share of one CPU; 0 unless it was given */
	string_vec followed;
	bool needs_raw_lbr;	     /* the user has named kinds of branches, or not every path ends at an exit */
	const u64_vec *spared_loops; /* unless it is NULL: only targets are probed, and no loop around these places */
	bool ends_at_entries;
	bool why;
	bool probes_can_come_later; /* so --why may begin with the LBR */
	bool aims_breakpoints;	    /* whoever asks moves them, and puts them in system call bodies */
	bool continuous;	    /* keep every branch of each call */
};

/* The start of a source's own state, for one plan. */
struct source {
	const struct source_kind *kind;
};

/* The start of something that a source has armed, which comes and goes as a whole. */
struct batch {
	struct source *source;
	size_t probe_count;
};

typedef vec(struct batch *) batch_vec;

/* A place on a path where values are to be read. The holders of its objects are numbers of registers. */
struct gauge {
	uint64_t location;
	size_t object_count;
	struct gauge_object objects[GAUGE_OBJECTS];
};

typedef vec(struct gauge) gauge_vec;

/* A condition that may have decided, by coming out as `holds`. */
struct aimed_suspect {
	uint64_t address;
	bool holds;
	double weight;
};

typedef vec(struct aimed_suspect) aimed_suspect_vec;

/* What a few breakpoints should find out about one function. */
struct aim {
	uint64_t function;
	aimed_suspect_vec suspects;
	u64_vec gauges;	   /* for those that are left over */
	bool wants_values; /* at the suspects, even if they could show whole paths */
};

/* Where a batch goes. */
struct arming {
	struct loader *loader;	/* of the hooks whose calls get the paths */
	const batch_vec *armed; /* for those hooks, so far */
	const struct record_sink *sink;
	struct catalog *catalog; /* that of the sink */
	uint32_t *next_site;	 /* numbers are never used twice in a run */
	const gauge_vec *gauges; /* unless it is NULL, the batch is these, in functions that are armed already */
};

/* What is marked as optional may be NULL. */
struct source_kind {
	enum branch_source id;
	/* Whether it is a kind of target that this source is for. */
	bool (*suits)(const struct match *match);
	/* The error says why the machine has no such source. The request outlives the source. */
	struct error *(*open)(struct host *host, const struct path_request *request, struct source **source);
	/* Takes on the targets without a source that it can see; fails, and takes none, if they cost too much. */
	struct error *(*cover)(struct source *source, const target_vec *targets, struct arena *arena);
	/* Optional: why it cannot see the function at an address, or NULL. */
	const char *(*refusal)(struct source *source, uint64_t function);
	/* Optional: completes the session of a run that uses it. */
	void (*introduce)(const struct source *source, struct session *session);
	/* Appends "from LBR (32 entries)" or the like. */
	void (*describe)(const struct source *source, size_t probe_count, struct buffer *out);

	/*
	 * Optional: arms what cover() chose, or else `functions`, less those that are refused or armed already. The
	 * stream is told how to decode the batch before that sees anything. After a failure nothing is armed.
	 */
	struct error *(*arm)(struct source *source, const struct arming *arming, const u64_vec *functions,
			     struct batch **batch);
	/* Frees the batch, even if it fails. Calls that go on get a gap through `sink`, which is NULL after the run. */
	struct error *(*disarm)(struct batch *batch, const struct record_sink *sink);
	/* Optional, for a batch that sees only part of its functions at a time: between polls, lets it move on. */
	struct error *(*advance)(struct batch *batch, const struct arming *arming, bool has_seen_calls);
	/* The same, but to where it is told. It stays there. */
	struct error *(*aim)(struct batch *batch, const struct arming *arming, const struct aim *aim, bool *has_moved);
	/* Optional: hits that the kernel skipped before they came to a program. */
	uint64_t (*count_missed)(const struct batch *batch);
	/* Optional: called now and then during a run. */
	void (*maintain)(struct source *source);
	void (*close)(struct source *source);

	/* False if the event has nothing from this source. It asks only the catalog, so it works on a file too. */
	bool (*decode)(struct catalog *catalog, const struct event *event, struct path *path);
};

extern const struct source_kind lbr_source, soft_source, breakpoint_source;

/* The path of an event, from whichever source saw it; false if none did. */
static inline bool source_decode(struct catalog *catalog, const struct event *event, struct path *path)
{
	path->stretches.count = 0;
	return soft_source.decode(catalog, event, path) || lbr_source.decode(catalog, event, path);
}
