/* What the first bytes of a packet say. They may be cut short or made up by whoever sent them. */
#pragma once

#include <arpa/inet.h>
#include <stdbool.h>

#include "event/packet.h"

#define VLANS_SHOWN 2

/* What is unknown is empty, or negative. */
struct packet_headers {
	int vlans[VLANS_SHOWN]; /* outermost first */
	char protocol[sizeof("ethertype 0xffff")];
	char source[INET6_ADDRSTRLEN], destination[INET6_ADDRSTRLEN];
	int source_port, destination_port;
	char tcp_flags[sizeof("FSRP.UEW")];
	int icmp_type, icmp_code;
	int fragment_offset; /* in bytes */
	uint32_t length;     /* without the link-layer header */
};

void packet_decode(const struct captured_packet *packet, struct packet_headers *headers);
