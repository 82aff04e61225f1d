/* Shell wildcards, matched in the kernel. */
#pragma once

#include "base/error.h"
#include "expr/constants.h"

#define WILDCARD_ELEMENTS_MAX 63

/*
 * An automaton with one bit per state: bit n is set while the first n elements that are not stars have matched.
 * It takes one step per character and never backtracks.
 */
struct wildcard {
	uint64_t advances[256]; /* per character, the states that it can enter */
	uint64_t stays;		/* the states that a star follows */
	uint64_t accepts;
};

/* Fails if the pattern has more than WILDCARD_ELEMENTS_MAX elements. */
must_check struct error *wildcard_compile(const char *pattern, struct wildcard *wildcard);
/* Sets r0 to 1 if the string at r1, which ends within `room` bytes, matches, else to 0. Uses r0 to r5. */
void wildcard_emit(const struct wildcard *wildcard, uint32_t room, struct buffer *constants, struct assembler *out);
