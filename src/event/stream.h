/*
 * The record stream: all that passes from where events come from to where they go. A record's bytes are valid only
 * while a sink's write() runs.
 */
#pragma once

#include "abi/record.h"
#include "base/error.h"

struct record {
	uint32_t type;	   /* enum record_type */
	const void *bytes; /* aligned to 8 */
	size_t size;
};

struct record_sink {
	struct error *(*write)(void *context, const struct record *record);
	/* No more records are at hand: what is held back should go out now. */
	struct error *(*flush)(void *context);
	void *context;
};
