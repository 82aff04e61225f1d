/* The calls that were still open when a stack of branches was read. */
#pragma once

#include "event/catalog.h"
#include "event/sample.h"

/* Replaces `locations`: where the sample is, then each call site that it shows, innermost first. */
void sample_call_chain(struct catalog *catalog, const struct sample_record *sample, u64_vec *locations);
