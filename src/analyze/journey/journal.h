/*
 * Sorts the packets of `lbrtrace why --filter-pkt` into distinct journeys, and gives each drop a cause that says where
 * to look deeper. It reads only the stream, so a recording leads to the same answers.
 */
#pragma once

#include "analyze/cause/casebook.h"
#include "analyze/journey/families.h"
#include "analyze/why/doom.h"

/* Further packets are only counted. */
#define JOURNEYS_MAX 1024

struct journey {
	struct trail trail; /* of one such packet */
	uint64_t count;
	uint64_t seen;	      /* how many of them were seen to go the way of the cause */
	struct cause *cause;  /* NULL unless it takes a path to tell why the packet was dropped */
	struct drop_point at; /* in the function that the cause is hooked at */
	struct journey *twin; /* the next with the same course, but another cause */
	bool is_twin;
};

/* Set the catalog in a zeroed one, which must not move. */
struct journal {
	struct catalog *catalog;
	vec(struct journey *) journeys; /* once concluded, drops first and then the most frequent */
	cause_vec causes;
	struct families families;
	uint64_t unsorted; /* packets beyond JOURNEYS_MAX */
	uint64_t progress; /* grows whenever a journey is new, or a cause has learnt something */
	unsigned int question;

	uint64_t probed_ns; /* a call that began earlier would seem to lack what the latest probes show */
	milestone_vec roles;
	bool sees_rules;
	struct table by_signature;
	struct findings explained; /* the latest path of a drop */
	uint64_t explained_path;   /* its hash */
	struct table tasks;	   /* the last drop and the last path on each */
};

/* It takes no summary. */
struct findings_sink journal_sink(struct journal *journal);
/* Ends the packets that are under way, and completes the answers. */
void journal_conclude(struct journal *journal);
void journal_free(struct journal *journal);
