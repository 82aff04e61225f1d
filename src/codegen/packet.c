#include "codegen/packet.h"

#include <net/ethernet.h>

#include "abi/hook.h"
#include "codegen/gather.h"
#include "codegen/packet_reader.h"
#include "event/packet.h"
#include "expr/pcap_emit.h"
#include "match/layout.h"

#define COPY_MAX 4096
/* A jump spans 32767 instructions, and other generated code needs some of them. */
#define FILTER_CODE_MAX 28000
#define PACKET_TYPES "sk_buff, xdp_buff or xdp_frame"

struct packet_plan {
	struct packet_layout layout;
	struct packet_filter *filters;
	size_t filter_count;
	uint32_t copy_size;
};

static size_t translated_size(const struct classic_program *program)
{
	cleanup(asm_free) struct assembler scrap = { 0 };

	emit_classic(&(struct emitter){ .out = &scrap }, program, &(struct packet_copy){ .room = COPY_MAX }, 0);
	return scrap.code.count;
}

static struct error *compile_filters(struct captures *captures, bool shows_packets)
{
	const struct capture_request *request = captures->request;
	uint64_t reach = shows_packets ? PACKET_HEADER_BYTES : ETH_HLEN;
	struct packet_plan *packets;
	size_t code_size = 0;

	packets = captures->packets = arena_new(&captures->arena, struct packet_plan);
	packets->filters = arena_alloc(&captures->arena, request->packet_filters.count * sizeof(*packets->filters));
	vec_each (text, &request->packet_filters) {
		struct packet_filter *filter = &packets->filters[packets->filter_count++];
		struct error *error = packet_filter_compile(*text, &captures->arena, filter);

		if (error)
			return error_wrap(error, "--filter-pkt");
		reach = MAX(reach, classic_reach(&filter->ethernet));
		reach = MAX(reach, classic_reach(&filter->raw_ip));
		code_size += translated_size(&filter->ethernet) + translated_size(&filter->raw_ip);
	}
	if (code_size > FILTER_CODE_MAX)
		return error_fix(error_usage("--filter-pkt takes %zu BPF instructions, and at most %d fit", code_size,
					     FILTER_CODE_MAX),
				 "use net and portrange in place of long lists");
	packets->copy_size = MIN(reach, COPY_MAX);
	return NULL;
}

static const struct field *find_packet(const struct probe *probe, enum packet_struct *holder)
{
	for (const struct field *field = probe->fields; field < probe->fields + probe->field_count; field++)
		if (field->role == FIELD_ARGUMENT && type_points_to_packet(field->type, holder))
			return field;
	return NULL;
}

static bool is_examined(const struct capture_request *request, const struct match *match)
{
	return !match_is_callee(match) &&
	       (request->packet_filters.count || request->packet_summary || match->at_interface);
}

static void plan_capture(struct captures *captures, const struct match *match, struct capture_plan *capture)
{
	struct field *summary;

	if (!is_examined(captures->request, match))
		return;
	/* The call may change or free the packet. */
	capture->needs_entry = capture->needs_arguments = true;
	if (!captures->request->packet_summary && !match->at_interface)
		return;
	summary = probe_add_capture(&captures->arena, &capture->probe, "packet", sizeof(struct captured_packet));
	summary->role = FIELD_PACKET;
	summary->type = type_integer(1, false);
}

static struct error *plan_targets(struct captures *captures, const target_vec *targets)
{
	const struct packet_plan *packets = captures->packets;
	bool any = false;

	if (!targets_traced_count(targets))
		return NULL;
	for (size_t i = 0; i < targets->count; i++) {
		struct target *target = targets->items[i];
		enum packet_struct holder;

		if (match_is_callee(target->match))
			continue;
		if (!target->skipped && find_packet(&target->match->probe, &holder)) {
			plan_capture(captures, target->match, &captures->plans[i]);
			any = true;
		} else if (!target->skipped && packets->filter_count) {
			target->skipped = "it has no " PACKET_TYPES " for --filter-pkt";
		}
	}
	if (any || (!packets->filter_count && !captures->request->packet_summary))
		return packet_layout_find(captures->host, &captures->packets->layout);
	return error_fix(error_usage("%s needs an " PACKET_TYPES ", and %s%s",
				     packets->filter_count ? "--filter-pkt" : "--output-pkt",
				     targets->count == 1 ? targets->items[0]->match->probe.name : "no target",
				     targets->count == 1 ? " has none" : " has one"),
			 "trace something that is given a packet, such as -k ip_rcv");
}

struct error *packets_plan(struct captures *captures, const target_vec *targets)
{
	bool shows_packets = captures->request->packet_summary;

	vec_each (target, targets)
		shows_packets |= (*target)->match->at_interface;
	if (!captures->request->packet_filters.count && !shows_packets)
		return NULL;
	return compile_filters(captures, shows_packets) ?: plan_targets(captures, targets);
}

static void apply_filter(const struct packet_filter *filter, const struct packet_reader *reader, uint32_t room,
			 label_id drop, struct emitter *emitter)
{
	struct packet_copy copy = { room, reader_variable(reader, PACKET_COPIED),
				    reader_variable(reader, PACKET_LENGTH) };
	struct assembler *out = emitter->out;
	label_id raw_ip = asm_label(out), done = asm_label(out);

	reader_get(reader, BPF_REG_1, PACKET_IS_ETHERNET);
	asm_jump_if_imm(out, BPF_JEQ, BPF_REG_1, 0, raw_ip);
	emit_classic(emitter, &filter->ethernet, &copy, drop);
	asm_jump(out, done);
	asm_bind(out, raw_ip);
	emit_classic(emitter, &filter->raw_ip, &copy, drop);
	asm_bind(out, done);
}

/* Puts an offloaded VLAN tag back into the copy, by moving the addresses into the room before it. */
static void restore_tag(const struct packet_reader *reader)
{
	struct assembler *out = reader->out;
	label_id done = asm_label(out);

	reader_get(reader, BPF_REG_2, PACKET_TAG);
	asm_jump_if_imm(out, BPF_JEQ, BPF_REG_2, 0, done);
	asm_alu_imm(out, BPF_ADD, REG_PACKET, -VLAN_TAG_SIZE);
	for (int32_t at = 0; at < 2 * ETH_ALEN; at += VLAN_TAG_SIZE) {
		asm_load(out, VLAN_TAG_SIZE, BPF_REG_1, REG_PACKET, at + VLAN_TAG_SIZE);
		asm_store(out, VLAN_TAG_SIZE, REG_PACKET, at, BPF_REG_1);
	}
	asm_store(out, VLAN_TAG_SIZE, REG_PACKET, 2 * ETH_ALEN, BPF_REG_2);
	for (enum packet_variable size = PACKET_LENGTH; size <= PACKET_COPIED; size++) {
		reader_get(reader, BPF_REG_1, size);
		asm_alu_imm(out, BPF_ADD, BPF_REG_1, VLAN_TAG_SIZE);
		reader_set(reader, size, BPF_REG_1);
	}
	asm_bind(out, done);
}

static void capture_summary(const struct packet_reader *reader, const struct field *field)
{
	struct assembler *out = reader->out;
	int32_t to = in_payload(field->offset);
	label_id fits = asm_label(out), done = asm_label(out);

	reader_get(reader, BPF_REG_1, PACKET_LENGTH);
	asm_store(out, 4, REG_CALL, to + (int32_t)offsetof(struct captured_packet, length), BPF_REG_1);
	reader_get(reader, BPF_REG_1, PACKET_IS_ETHERNET);
	asm_store(out, 2, REG_CALL, to + (int32_t)offsetof(struct captured_packet, is_ethernet), BPF_REG_1);
	reader_get(reader, BPF_REG_2, PACKET_COPIED);
	asm_jump_if_imm(out, BPF_JLE, BPF_REG_2, PACKET_HEADER_BYTES, fits);
	asm_constant(out, BPF_REG_2, PACKET_HEADER_BYTES);
	asm_bind(out, fits);
	asm_store(out, 2, REG_CALL, to + (int32_t)offsetof(struct captured_packet, byte_count), BPF_REG_2);
	asm_address(out, BPF_REG_1, REG_CALL, to + (int32_t)offsetof(struct captured_packet, bytes));
	asm_alu(out, BPF_MOV, BPF_REG_3, REG_PACKET);
	asm_call(out, BPF_FUNC_probe_read_kernel);
	asm_store(out, 8, REG_CALL, in_payload(field->capture), BPF_REG_0);

	to += (int32_t)offsetof(struct captured_packet, interface);
	asm_store_imm(out, 1, REG_CALL, to, 0);
	reader_get(reader, BPF_REG_3, PACKET_DEVICE);
	asm_jump_if_imm(out, BPF_JEQ, BPF_REG_3, 0, done);
	asm_address(out, BPF_REG_3, BPF_REG_3, reader_offset(reader, DEVICE_NAME));
	emit_read(out, to, INTERFACE_NAME_SIZE, false);
	asm_bind(out, done);
}

static void examine_copy(const struct packet_plan *packets, const struct packet_reader *reader, label_id drop,
			 struct emitter *emitter)
{
	uint32_t size = packets->copy_size;
	int32_t copy = emitter_reserve(emitter, VLAN_TAG_SIZE + 2 * size) + VLAN_TAG_SIZE;

	reader_copy(reader, copy, size);
	asm_address(emitter->out, REG_PACKET, REG_CALL, copy);
	/* As in a live tcpdump, only a filter that asks about VLANs sees an offloaded tag. */
	for (size_t i = 0; i < packets->filter_count; i++)
		if (!packets->filters[i].names_vlan)
			apply_filter(&packets->filters[i], reader, size, drop, emitter);
	restore_tag(reader);
	for (size_t i = 0; i < packets->filter_count; i++)
		if (packets->filters[i].names_vlan)
			apply_filter(&packets->filters[i], reader, size, drop, emitter);
}

void generate_packet(const struct captures *captures, const struct target *target, label_id drop,
		     struct emitter *emitter)
{
	const struct packet_plan *packets = captures->packets;
	enum packet_struct holder;
	const struct field *pointer = packets && is_examined(captures->request, target->match)
					      ? find_packet(&target->capture->probe, &holder)
					      : NULL;
	const struct field *summary = probe_field(&target->capture->probe, FIELD_PACKET);
	struct assembler *out = emitter->out;
	struct packet_reader reader;
	label_id done;

	if (!pointer)
		return;
	reader = reader_begin(emitter, &packets->layout, holder);
	emitter->failed = asm_label(out);
	done = asm_label(out);
	asm_load(out, 8, BPF_REG_3, REG_CALL, in_payload(pointer->offset));
	reader_locate(&reader, emitter->failed);
	examine_copy(packets, &reader, drop, emitter);
	if (summary)
		capture_summary(&reader, summary);
	asm_jump(out, done);
	asm_bind(out, emitter->failed);
	if (packets->filter_count) {
		generate_count(out, offsetof(struct shared_state, filter_errors));
		asm_jump(out, drop);
	} else if (summary) {
		asm_store_imm(out, 8, REG_CALL, in_payload(summary->capture), (int32_t)CAPTURE_NOT_EVALUATED);
	}
	asm_bind(out, done);
	emitter->workspace = reader.variables;
}
