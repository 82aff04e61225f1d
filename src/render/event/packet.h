/* The summary of a packet, and the name of its network namespace. */
#pragma once

#include "base/buffer.h"
#include "event/catalog.h"
#include "event/packet.h"

/* These two write nothing for an event without a packet. */
void packet_put_text(struct buffer *out, struct catalog *catalog, const struct event *event);
/* As a member of the event's object. */
void packet_put_json(struct buffer *out, struct catalog *catalog, const struct event *event);

/* "10.0.0.1:80 > 10.0.0.2:4242 TCP [S.] len 60" */
void packet_put_headers(struct buffer *out, const struct captured_packet *packet);
/* The same and the interface, as members of the object that is open. */
void packet_put_members(struct buffer *out, const struct captured_packet *packet);
/* By its name, or else its number. */
void namespace_put_text(struct buffer *out, struct catalog *catalog, uint32_t inode);
void namespace_put_json(struct buffer *out, struct catalog *catalog, uint32_t inode);
