/* Who called: the kernel stack of an event without the tracer, and the open calls that a branch sample shows. */
#pragma once

#include "base/vec.h"
#include "event/catalog.h"
#include "event/event.h"
#include "event/sample.h"

/* Replaces `frames` by the event's stack: the traced function first, and no frame of any hook. */
void stack_trim(struct catalog *catalog, const struct event *event, u64_vec *frames);

/* Replaces `locations`: where the sample is, then each call site that it shows, innermost first. */
void sample_call_chain(struct catalog *catalog, const struct sample_record *sample, u64_vec *locations);
