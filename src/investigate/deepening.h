/* Puts hooks, probes, gauges and breakpoints where the open causes of an investigation need them. */
#pragma once

#include "investigate/investigation.h"

/* The run goes on without what fails. False if there is nothing new to observe. */
bool deepen(struct investigation *investigation);
/* Takes them all away. */
must_check struct error *deepening_end(struct investigation *investigation);

/* Whether the user gets an answer for it, and that needs a deeper look. */
bool deepening_wants(const struct investigation *investigation, const struct cause *cause);
/* There are breakpoints for one hunt at a time: the first that is open, or else the first that still wants values. */
const struct cause *deepening_hunter(const struct investigation *investigation);
/* Reads values for the calls of a role that has probes. The run goes on if that fails. False if nothing is new. */
bool place_gauges(struct investigation *investigation, enum probe_role role, const gauge_wish_vec *wishes);
/* Those of a role, if the software engine gives their paths; else NULL. */
struct hook_set *probed_hooks(const struct investigation *investigation, enum probe_role role);

/* What -k would name a function by, or NULL. */
const char *word_for(struct investigation *investigation, uint64_t address);
/* What to hook for a failure whose chain is unknown, or NULL. */
const char *first_entrance(struct investigation *investigation, const struct failure *failure);
/* Unless it is NULL, or there already. */
void add_word(string_vec *words, const char *word);

/* By the kernel's convention, the function that takes the requests of a netlink protocol. */
#define NETLINK_RECEIVERS "*_rcv_msg"
