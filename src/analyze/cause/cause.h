/* One distinct failure: what is known of its reason so far, and what has to be observed to learn more. */
#pragma once

#include "analyze/cause/blame.h"
#include "analyze/cause/chain.h"
#include "analyze/cause/hunt.h"
#include "analyze/findings.h"

/* What the path of one call showed. */
struct sighting {
	const struct symbol *function; /* the hooked one, or NULL */
	int code;
	bool is_glance;
	struct findings findings;
};

struct cause {
	struct failure failure; /* the latest such call */
	uint64_t kind, identity, chain_hash;
	uint64_t count;
	uint64_t ordinal;  /* among the first run's failures of its kind */
	size_t complaints; /* how much the command had written by then */
	struct blame blame;
	unsigned int sighted_in_run; /* from 1; 0 if never */
	size_t roles_when_sighted;   /* how many sets of hooks had begun by then */
	unsigned int misses;	     /* failures without a path, since a later set began */

	link_vec chain;
	size_t above; /* how many links lie above the hooks */
	bool is_surveyed, is_settled, is_pursued;
	bool awaits_survey;  /* the first run had none, and left it open */
	bool is_by_position; /* its path is from a call with other arguments, at the same point of a repeat */

	/* The leads. Without entrances, the hook is that of the failing call itself. */
	u64_vec entrances, probed;
	const struct symbol
		*tested; /* the callee whose result the answer tests, while its inside is still to be seen */
	unsigned int tested_count, tested_limit; /* a limit of 0 is the usual one */
	struct hunt hunt;
	uint64_t assumed; /* of `count`: calls that breakpoints did not see at the answer */
	struct findings findings;
	struct kept_tree tree;
};

static inline bool cause_is_open(const struct cause *cause)
{
	return !cause->is_settled || cause->tested;
}

/* Takes over a chain from the survey in place of what was known, and derives the leads from it. */
void cause_take_chain(struct cause *cause, link_vec *chain);
/* Takes the path of one such call, and extends the leads, `by_guess` also to where the error may come from. */
void cause_take_sighting(struct cause *cause, struct catalog *catalog, const struct sighting *sighting, bool by_guess);
/* Reopens one that has ended in the body of a system call, for breakpoints to go on there. False for any other. */
bool cause_begin_hunt(struct cause *cause);
/* Takes a sighting from breakpoints into the cause's hunt, which may go on in a subprogram. True if it has an answer.
 */
bool cause_take_clue(struct cause *cause, struct catalog *catalog, const struct sighting *sighting);
/* After a sighting from the LBR that a survey can follow: keeps the cause open unless that showed the condition. */
void cause_doubt_glance(struct cause *cause);
/* Whether a sighting has the cause's answer, or goes on from where that ended. */
bool cause_fits(const struct cause *cause, const struct sighting *sighting);
/* Makes findings.why the whole answer: chain, candidates and doubts. `unfinished` says why it is still open. */
void cause_conclude(struct cause *cause, struct catalog *catalog, enum why_note unfinished);
/* Another failure that came the same way, with no count yet. */
struct cause *cause_split(const struct cause *cause);
void cause_free(struct cause *cause);
