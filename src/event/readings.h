/* What gauges read during a call, taken out of its hits. See abi/gauge.h. */
#pragma once

#include "abi/gauge.h"
#include "event/hits.h"

struct object_reading {
	enum object_kind kind;
	uint64_t words[OBJECT_WORDS];
};

/* The moment before one instruction ran. */
struct reading {
	uint64_t location;
	uint64_t registers[GAUGE_REGISTERS];
	bool has_memory;
	uint8_t operand_offset; /* in `memory` */
	uint64_t memory;
	size_t object_count;
	struct object_reading objects[GAUGE_OBJECTS];
};

typedef vec(struct reading) reading_vec;

/* Appends them in their order, which includes interrupts. Appends none if hits have been lost. */
void readings_of(const struct hit_span *span, reading_vec *readings);
