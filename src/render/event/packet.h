/* The summary of an event's packet. Nothing is written for an event that has none. */
#pragma once

#include "base/buffer.h"
#include "event/event.h"

void packet_put_text(struct buffer *out, const struct event *event);
/* As a member of the event's object. */
void packet_put_json(struct buffer *out, const struct event *event);
