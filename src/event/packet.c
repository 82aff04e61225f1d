#include "event/packet.h"

#include <net/ethernet.h>
#include <netinet/if_ether.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>

#include "base/cursor.h"

#define VLAN_ID_MASK 0xfff
#define IPPROTO_OSPF 89
#define IPPROTO_VRRP 112

struct protocol_name {
	unsigned int number;
	const char *name;
};

static const struct protocol_name ethertypes[] = {
	{ ETH_P_IP, "IPv4" },	   { ETH_P_IPV6, "IPv6" },     { ETH_P_ARP, "ARP" },   { ETH_P_LLDP, "LLDP" },
	{ ETH_P_MPLS_UC, "MPLS" }, { ETH_P_PPP_SES, "PPPoE" }, { ETH_P_PAE, "EAPOL" }, { 0 },
};

static const struct protocol_name ip_protocols[] = {
	{ IPPROTO_TCP, "TCP" },	      { IPPROTO_UDP, "UDP" },	       { IPPROTO_ICMP, "ICMP" },
	{ IPPROTO_ICMPV6, "ICMPv6" }, { IPPROTO_IGMP, "IGMP" },	       { IPPROTO_SCTP, "SCTP" },
	{ IPPROTO_GRE, "GRE" },	      { IPPROTO_UDPLITE, "UDP-Lite" }, { IPPROTO_ESP, "ESP" },
	{ IPPROTO_AH, "AH" },	      { IPPROTO_IPIP, "IPIP" },	       { IPPROTO_IPV6, "IPv6-in-IP" },
	{ IPPROTO_OSPF, "OSPF" },     { IPPROTO_VRRP, "VRRP" },	       { 0 },
};

static void name_protocol(struct packet_headers *headers, const struct protocol_name *names, unsigned int number,
			  const char *format)
{
	while (names->name && names->number != number)
		names++;
	if (names->name)
		snprintf(headers->protocol, sizeof(headers->protocol), "%s", names->name);
	else
		snprintf(headers->protocol, sizeof(headers->protocol), format, number);
}

/* Copies, since a header need not be aligned. */
static bool take_header(struct cursor *cursor, void *header, size_t size)
{
	const void *bytes = cursor_bytes(cursor, size);

	if (bytes)
		memcpy(header, bytes, size);
	return bytes;
}

/* Negative past the end. */
static int take_number(struct cursor *cursor, size_t size)
{
	const uint8_t *bytes = cursor_bytes(cursor, size);

	return !bytes ? -1 : size == 1 ? bytes[0] : bytes[0] << 8 | bytes[1];
}

static void set_addresses(struct packet_headers *headers, int family, const void *source, const void *destination)
{
	inet_ntop(family, source, headers->source, sizeof(headers->source));
	inet_ntop(family, destination, headers->destination, sizeof(headers->destination));
}

/* In tcpdump's letters. The cursor is behind the ports. */
static void decode_tcp_flags(struct cursor *cursor, struct packet_headers *headers)
{
	char *letter = headers->tcp_flags;
	int flags;

	cursor_bytes(cursor, offsetof(struct tcphdr, th_flags) - offsetof(struct tcphdr, th_seq));
	flags = take_number(cursor, 1);
	if (!flags)
		memcpy(letter, "none", sizeof("none"));
	for (int bit = 0; flags > 0 && bit < 8; bit++)
		if (flags >> bit & 1)
			*letter++ = "FSRP.UEW"[bit];
}

static void decode_transport(struct cursor *cursor, unsigned int protocol, struct packet_headers *headers)
{
	name_protocol(headers, ip_protocols, protocol, "protocol %u");
	if (headers->fragment_offset > 0)
		return;
	if (protocol == IPPROTO_ICMP || protocol == IPPROTO_ICMPV6) {
		headers->icmp_type = take_number(cursor, 1);
		headers->icmp_code = take_number(cursor, 1);
	} else if (protocol == IPPROTO_TCP || protocol == IPPROTO_UDP || protocol == IPPROTO_SCTP ||
		   protocol == IPPROTO_UDPLITE) {
		headers->source_port = take_number(cursor, 2);
		headers->destination_port = take_number(cursor, 2);
	}
	if (protocol == IPPROTO_TCP)
		decode_tcp_flags(cursor, headers);
}

static void decode_ip4(struct cursor *cursor, struct packet_headers *headers)
{
	struct ip ip;

	if (!take_header(cursor, &ip, sizeof(ip)) || ip.ip_v != 4 || ip.ip_hl < sizeof(ip) / 4)
		return;
	set_addresses(headers, AF_INET, &ip.ip_src, &ip.ip_dst);
	if (ntohs(ip.ip_off) & (IP_MF | IP_OFFMASK))
		headers->fragment_offset = 8 * (ntohs(ip.ip_off) & IP_OFFMASK);
	cursor_bytes(cursor, 4 * (size_t)ip.ip_hl - sizeof(ip));
	decode_transport(cursor, ip.ip_p, headers);
}

static bool is_extension(unsigned int next)
{
	return next == IPPROTO_HOPOPTS || next == IPPROTO_ROUTING || next == IPPROTO_FRAGMENT ||
	       next == IPPROTO_DSTOPTS || next == IPPROTO_AH;
}

static void decode_ip6(struct cursor *cursor, struct packet_headers *headers)
{
	struct ip6_hdr ip;
	unsigned int next;

	if (!take_header(cursor, &ip, sizeof(ip)) || ip.ip6_vfc >> 4 != 6)
		return;
	set_addresses(headers, AF_INET6, &ip.ip6_src, &ip.ip6_dst);
	for (next = ip.ip6_nxt; is_extension(next);) {
		/* Each is at least as long as a fragment header, and starts as one does. */
		struct ip6_frag extension;

		if (headers->fragment_offset > 0 || !take_header(cursor, &extension, sizeof(extension)))
			return;
		if (next == IPPROTO_FRAGMENT)
			headers->fragment_offset = ntohs(extension.ip6f_offlg & IP6F_OFF_MASK);
		else
			cursor_bytes(cursor, (size_t)extension.ip6f_reserved * (next == IPPROTO_AH ? 4 : 8));
		next = extension.ip6f_nxt;
	}
	decode_transport(cursor, next, headers);
}

static void decode_arp(struct cursor *cursor, struct packet_headers *headers)
{
	struct ether_arp arp;

	if (take_header(cursor, &arp, sizeof(arp)) && ntohs(arp.arp_pro) == ETH_P_IP &&
	    arp.arp_hln == sizeof(arp.arp_sha) && arp.arp_pln == sizeof(arp.arp_spa))
		set_addresses(headers, AF_INET, arp.arp_spa, arp.arp_tpa);
}

/* Returns the ethertype, or a negative number. */
static int decode_ethernet(struct cursor *cursor, struct packet_headers *headers)
{
	size_t before = cursor->left;
	int type;

	cursor_bytes(cursor, offsetof(struct ethhdr, h_proto));
	type = take_number(cursor, 2);
	for (size_t depth = 0; type == ETH_P_8021Q || type == ETH_P_8021AD || type == ETH_P_QINQ1; depth++) {
		int control = take_number(cursor, 2);

		if (control >= 0 && depth < VLANS_SHOWN)
			headers->vlans[depth] = control & VLAN_ID_MASK;
		type = take_number(cursor, 2);
	}
	headers->length -= MIN(headers->length, before - cursor->left);
	return type;
}

static int type_by_version(const struct cursor *cursor)
{
	int version = cursor->left ? cursor->next[0] >> 4 : 0;

	return version == 4 ? ETH_P_IP : version == 6 ? ETH_P_IPV6 : -1;
}

void packet_decode(const struct captured_packet *packet, struct packet_headers *headers)
{
	struct cursor cursor = cursor_over(packet->bytes, MIN(packet->byte_count, sizeof(packet->bytes)));
	int type;

	*headers = (struct packet_headers){
		.vlans = { -1, -1 },
		.source_port = -1,
		.destination_port = -1,
		.icmp_type = -1,
		.icmp_code = -1,
		.fragment_offset = -1,
		.length = packet->length,
	};
	type = packet->is_ethernet ? decode_ethernet(&cursor, headers) : type_by_version(&cursor);
	if (type >= 0)
		name_protocol(headers, ethertypes, type, type < ETH_P_802_3_MIN ? "802.3" : "ethertype 0x%04x");
	if (type == ETH_P_IP)
		decode_ip4(&cursor, headers);
	else if (type == ETH_P_IPV6)
		decode_ip6(&cursor, headers);
	else if (type == ETH_P_ARP)
		decode_arp(&cursor, headers);
}

bool event_packet(const struct event *event, struct captured_packet *packet)
{
	const struct field *field = probe_field(event->probe, FIELD_PACKET);

	if (!field || (field->capture_room && ((const struct capture *)(event->payload + field->capture))->status < 0))
		return false;
	memcpy(packet, event->payload + field->offset, sizeof(*packet));
	packet->interface[sizeof(packet->interface) - 1] = '\0';
	return true;
}

struct captured_trail event_trail(const struct event *event)
{
	const struct field *field = probe_field(event->probe, FIELD_TRAIL);
	struct captured_trail trail = { 0 };

	if (field)
		memcpy(&trail, event->payload + field->offset, sizeof(trail));
	return trail;
}
