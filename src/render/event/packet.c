#include "render/event/packet.h"

#include <string.h>

#include "render/json.h"

static void put_known(struct buffer *out, const char *before, int number, const char *after)
{
	if (number < 0)
		return;
	put_text(out, before);
	put_unsigned(out, number);
	put_text(out, after);
}

static void put_word(struct buffer *out, const char *before, const char *word, const char *after)
{
	if (!*word)
		return;
	put_text(out, before);
	put_safe(out, word);
	put_text(out, after);
}

static void put_endpoint(struct buffer *out, const char *address, int port, const char *after)
{
	bool bracketed = port >= 0 && strchr(address, ':');

	put_word(out, bracketed ? "[" : "", address, bracketed ? "]" : "");
	put_known(out, ":", port, "");
	put_text(out, after);
}

void packet_put_headers(struct buffer *out, const struct captured_packet *packet)
{
	struct packet_headers headers;

	packet_decode(packet, &headers);
	for (size_t i = 0; i < VLANS_SHOWN; i++)
		put_known(out, "vlan ", headers.vlans[i], " ");
	if (*headers.source) {
		put_endpoint(out, headers.source, headers.source_port, " > ");
		put_endpoint(out, headers.destination, headers.destination_port, " ");
	}
	put_word(out, "", headers.protocol, " ");
	put_word(out, "[", headers.tcp_flags, "] ");
	put_known(out, "type ", headers.icmp_type, " ");
	put_known(out, "code ", headers.icmp_code, " ");
	put_known(out, "fragment at ", headers.fragment_offset, " ");
	put_text(out, "len ");
	put_unsigned(out, headers.length);
}

static const char *namespace_name(struct catalog *catalog, uint32_t inode)
{
	const struct fact_entry *entry = glossary_entry(catalog_glossary(catalog), FACT_NAMESPACE, inode);

	return entry ? entry->name : NULL;
}

void namespace_put_text(struct buffer *out, struct catalog *catalog, uint32_t inode)
{
	if (namespace_name(catalog, inode))
		put_safe(out, namespace_name(catalog, inode));
	else
		put_unsigned(out, inode);
}

void namespace_put_json(struct buffer *out, struct catalog *catalog, uint32_t inode)
{
	cleanup_free char *number = xasprintf("%u", inode);

	json_string(out, "netns", inode ? namespace_name(catalog, inode) ?: number : NULL);
	json_nonzero(out, "netns_inode", inode);
}

void packet_put_text(struct buffer *out, struct catalog *catalog, const struct event *event)
{
	const struct captured_trail trail = event_trail(event);
	struct captured_packet packet;

	if (!probe_field(event->probe, FIELD_PACKET))
		return;
	put_text(out, "  pkt   ");
	if (trail.id)
		put_format(out, "#%llu ", trail.id);
	if (trail.netns) {
		namespace_put_text(out, catalog, trail.netns);
		put_text(out, ": ");
	}
	if (!event_packet(event, &packet)) {
		put_text(out, "? (unreadable, or no headers yet)\n");
		return;
	}
	put_word(out, "", packet.interface, " ");
	packet_put_headers(out, &packet);
	put_char(out, '\n');
}

static void json_known(struct buffer *out, const char *key, int number)
{
	if (number >= 0)
		json_number(out, key, number);
}

static void json_word(struct buffer *out, const char *key, const char *word)
{
	json_string(out, key, *word ? word : NULL);
}

void packet_put_members(struct buffer *out, const struct captured_packet *packet)
{
	struct packet_headers headers;

	packet_decode(packet, &headers);
	json_word(out, "interface", packet->interface);
	json_known(out, "vlan", headers.vlans[0]);
	json_known(out, "inner_vlan", headers.vlans[1]);
	json_word(out, "protocol", headers.protocol);
	json_word(out, "source", headers.source);
	json_word(out, "destination", headers.destination);
	json_known(out, "source_port", headers.source_port);
	json_known(out, "destination_port", headers.destination_port);
	json_word(out, "tcp_flags", headers.tcp_flags);
	json_known(out, "icmp_type", headers.icmp_type);
	json_known(out, "icmp_code", headers.icmp_code);
	json_known(out, "fragment_offset", headers.fragment_offset);
	json_number(out, "length", headers.length);
}

void packet_put_json(struct buffer *out, struct catalog *catalog, const struct event *event)
{
	const struct captured_trail trail = event_trail(event);
	struct captured_packet packet;
	bool is_read = event_packet(event, &packet);

	if (!is_read && !trail.id && !trail.netns)
		return;
	json_open(out, "packet", '{');
	json_nonzero(out, "id", trail.id);
	namespace_put_json(out, catalog, trail.netns);
	if (is_read)
		packet_put_members(out, &packet);
	put_char(out, '}');
}
