/* Reads a recording back into a record stream. */
#pragma once

#include "event/stream.h"
#include "store/input.h"

bool is_recording(const void *start, size_t size);
/* Passes on the records of every whole chunk before `end`. A failure comes after all that could be read. */
must_check struct error *recording_read(struct input *input, uint64_t end, const struct record_sink *sink);
