/* The packet of an event: what was captured of it, and what its headers say. */
#pragma once

#include <arpa/inet.h>

#include "abi/trail.h"
#include "event/event.h"

#define INTERFACE_NAME_SIZE 16
#define VLANS_SHOWN 2
/* Two VLAN tags, IPv6 with 112 bytes of extension headers, and TCP up to its flags. */
#define PACKET_HEADER_BYTES 192

/* What a field of role FIELD_PACKET holds. This is part of the record format. */
struct captured_packet {
	char interface[INTERFACE_NAME_SIZE]; /* empty if unknown */
	uint32_t length;		     /* of the whole packet, from the first of `bytes` */
	uint16_t byte_count;
	uint16_t is_ethernet; /* else it starts with the network header */
	uint8_t bytes[PACKET_HEADER_BYTES];
};

/* What the first bytes of a packet say, which its sender may have made up. What is unknown is empty, or negative. */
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

/* False if it has none, or that could not be read. */
must_check bool event_packet(const struct event *event, struct captured_packet *packet);
/* Zeroed if it has none. */
struct captured_trail event_trail(const struct event *event);
void packet_decode(const struct captured_packet *packet, struct packet_headers *headers);
