/* What a profile keeps while it is added to. Only the profile*.c files use this. */
#pragma once

#include "analyze/profile/profile.h"

/* A branch with the straight run that led to it, so that one look-up counts both. Free if it was never taken. */
struct profile_tally {
	uint64_t start; /* 0 if unknown */
	struct profile_branch branch;
};

/* Adds a branch that was taken so often, without a run before it. */
void profile_add_counted(struct profile *profile, const struct branch *branch, uint64_t times);
