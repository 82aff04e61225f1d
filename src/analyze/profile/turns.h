/*
 * Estimates how often code ran from breakpoints that took turns. Each jump's count in the calls during which it was
 * watched is scaled to all calls, and the rest follows from the graph.
 */
#pragma once

#include "analyze/profile/profile.h"
#include "event/event.h"

/* Counts the hits of a call's functions that are watched in turns. False if it has none. */
bool profile_add_turns(struct profile *profile, struct catalog *catalog, const struct event *event);
/* For profile_finish(): adds their branches, and keeps their levels for profile_level_at(). */
void profile_estimate(struct profile *profile);
void profile_turns_free(struct profile *profile);
