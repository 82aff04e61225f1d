/* The source lines that ran, in an order that reads from top to bottom. */
#pragma once

#include "analyze/path/executed.h"

enum mark_kind {
	MARK_TAKEN,
	MARK_NOT_TAKEN,
	MARK_CALL, /* or a jump to another function, whose inside is not in the listing */
};

struct mark {
	enum mark_kind kind;
	uint64_t address;
	uint64_t target; /* of a call; 0 if unknown */
};

struct listed_line {
	struct inline_frame source; /* the file is NULL where the code has no lines */
	uint64_t address;	    /* of one of its instructions */
	unsigned int level;	    /* from 0, counting calls and the inlined functions that are shown like calls */
	bool is_inlined;
	bool opens_function; /* the line before at this level, if any, is not of the same call */
	bool after_gap;
	size_t first_mark, mark_count;
};

struct listing {
	vec(struct listed_line) lines;
	vec(struct mark) marks;
};

/*
 * The frames of a place that a reader follows: the function itself, which is frame 0, and those inlined from its own
 * file. Other inlined code counts as the line that called it.
 */
size_t shown_frame_count(const struct place *place);
struct inline_frame shown_frame(const struct place *place, size_t index);

/* Every condition and call is kept, in order. Other lines are sorted between them, and shown once in a loop's turn. */
struct listing listing_of(struct catalog *catalog, const executed_vec *instructions);
void listing_free(struct listing *listing);
