/* The two steps that copy a recording without its oldest events. Both writers keep the starts of their chunks. */
#pragma once

#include "store/chunks.h"

/* Of the chunks before `first_kept`, writes what later events may refer to, and how many events were left out. */
must_check struct error *trim_sift_oldest(const struct chunk_writer *old, size_t first_kept,
					  struct chunk_writer *fresh);
/* Appends the chunks from `first` on as they are. */
must_check struct error *trim_copy_newest(const struct chunk_writer *from, size_t first, struct chunk_writer *to);
