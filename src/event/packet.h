/* What a field of role FIELD_PACKET captures. This is part of the record format. */
#pragma once

#include <stdint.h>

#define INTERFACE_NAME_SIZE 16
/* Two VLAN tags, IPv6 with 112 bytes of extension headers, and TCP up to its flags. */
#define PACKET_HEADER_BYTES 192

struct captured_packet {
	char interface[INTERFACE_NAME_SIZE]; /* empty if unknown */
	uint32_t length;		     /* of the whole packet, from the first of `bytes` */
	uint16_t byte_count;
	uint16_t is_ethernet; /* else it starts with the network header */
	uint8_t bytes[PACKET_HEADER_BYTES];
};
