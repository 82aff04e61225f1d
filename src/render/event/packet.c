#include "render/event/packet.h"

#include "render/event/field.h"
#include "render/event/packet_headers.h"
#include "render/json.h"

static bool read_packet(const struct event *event, struct captured_packet *packet, struct packet_headers *headers)
{
	const struct field *field = probe_field(event->probe, FIELD_PACKET);

	if (!field || !field_is_known(field, event->payload))
		return false;
	memcpy(packet, event->payload + field->offset, sizeof(*packet));
	packet->interface[sizeof(packet->interface) - 1] = '\0';
	packet_decode(packet, headers);
	return true;
}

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

void packet_put_text(struct buffer *out, const struct event *event)
{
	struct captured_packet packet;
	struct packet_headers headers;

	if (!probe_field(event->probe, FIELD_PACKET))
		return;
	put_text(out, "  pkt   ");
	if (!read_packet(event, &packet, &headers)) {
		put_text(out, "? (unreadable, or no headers yet)\n");
		return;
	}
	put_word(out, "", packet.interface, " ");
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

void packet_put_json(struct buffer *out, const struct event *event)
{
	struct captured_packet packet;
	struct packet_headers headers;

	if (!read_packet(event, &packet, &headers))
		return;
	json_key(out, "packet");
	put_char(out, '{');
	json_word(out, "interface", packet.interface);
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
	put_char(out, '}');
}
