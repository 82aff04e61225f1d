/* Reads a recording back into a record stream, in bounded memory. Damage is an error that names its byte. */
#pragma once

#include "event/stream.h"
#include "store/input.h"

/* By the first bytes of a file. */
bool is_recording(const void *start, size_t size);
/* Passes on the records of every whole chunk before `end`. A failure comes after all that could be read. */
must_check struct error *recording_read(struct input *input, uint64_t end, const struct record_sink *sink);
