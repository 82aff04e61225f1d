/*
 * Guesses the struct behind a `void *`, or around the one that a pointer is declared to point to. The candidates are
 * the structs that the functions near the condition take. One is chosen only if it alone fits all that the path did
 * through that pointer.
 */
#pragma once

#include "analyze/condition/replay.h"

struct guessed_object {
	const struct type *type;
	int64_t offset;	    /* of the pointer in it */
	const char *member; /* that lies there, if the offset is not 0 */
};

/* `declared` is the struct that `pointer` is known to point to, or NULL. */
must_check bool guess_object(struct catalog *catalog, struct replayed *replayed, const struct term *pointer,
			     const struct type *declared, struct guessed_object *guess);
