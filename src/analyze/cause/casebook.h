/*
 * Sorts the events of `lbrtrace why` into causes, and knows which of them need a deeper look. It reads only the stream,
 * so a recording leads to the answers that the live run gave.
 */
#pragma once

#include "analyze/cause/cause.h"
#include "base/buffer.h"
#include "base/table.h"

/* Further failures are only counted. */
#define CAUSES_MAX 4096

typedef vec(struct cause *) cause_vec;

/* Set the catalog in a zeroed one. */
struct casebook {
	struct catalog *catalog;
	unsigned int question; /* of enum question_flag */
	cause_vec causes;      /* after the first run, the likeliest reason first */
	uint64_t failures;     /* in the first run */
	uint64_t progress;     /* grows whenever a cause is new or has new leads */
	unsigned int runs;     /* that have ended */
	uint32_t status;       /* of the first */

	milestone_vec roles;
	struct table tasks; /* by tid: what came since the last failure */
	struct tally kinds; /* of this run's failures */
	struct buffer complaints;
	struct table writers; /* the hashes of the names of the programs that wrote them */
};

/* It takes no summary. */
struct findings_sink casebook_sink(struct casebook *casebook);
/* Whether it is worth hooks and probes. */
bool casebook_pursues(const struct casebook *casebook, const struct cause *cause);
/* Whether the user gets an answer for it. */
bool casebook_shows(const struct casebook *casebook, const struct cause *cause);
/* How many of those that are shown are settled, or else are not. */
size_t casebook_count(const struct casebook *casebook, bool settled);
/* Completes the answers of those that are shown. */
void casebook_conclude(struct casebook *casebook);
void casebook_free(struct casebook *casebook);
