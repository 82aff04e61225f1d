/* Hooks reuse their buffers, so the unused parts of a record can hold bytes of calls that were filtered out. */
#pragma once

#include "base/buffer.h"
#include "event/catalog.h"

/* Gives the record with those parts zeroed, in `copy` if it has any. The decoder must have accepted it. */
struct record record_scrubbed(const struct catalog *catalog, const struct record *record, struct buffer *copy);
