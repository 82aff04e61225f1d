/* Kernel stacks without the tracer. */
#pragma once

#include "base/vec.h"
#include "event/catalog.h"
#include "event/event.h"

/* Replaces `frames` by the event's stack: the traced function first, and no frame of any hook. */
void stack_trim(struct catalog *catalog, const struct event *event, u64_vec *frames);
