#include "codegen/packet.h"

#include <net/ethernet.h>

#include "abi/hook.h"
#include "abi/packet.h"
#include "codegen/gather.h"
#include "codegen/trail.h"
#include "event/packet.h"
#include "expr/pcap_emit.h"
#include "host/kernel/memory.h"
#include "host/kernel/symbols.h"
#include "match/layout.h"

#define COPY_MAX 4096
/* A jump spans 32767 instructions, and other generated code needs some of them. */
#define FILTER_CODE_MAX 28000
#define PACKET_TYPES "sk_buff, xdp_buff or xdp_frame"

struct packet_plan {
	uint64_t first_page, direct_map; /* as in struct packet_view */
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

/* A parameter that leads to a packet. */
struct packet_source {
	const struct field *field; /* NULL if there is none */
	enum packet_holder holder;
	bool is_indirect; /* it points to the pointer */
};

static bool points_to(const struct type *type, const char *tag)
{
	return type->kind == TYPE_POINTER && text_equal(type->target->tag, tag);
}

static struct packet_source source_in(const struct field *field)
{
	static const char *const tags[HOLDER_COUNT] = { "sk_buff", "xdp_buff", "xdp_frame" };
	const struct type *type = field->type;

	for (enum packet_holder holder = 0; holder < HOLDER_COUNT; holder++)
		if (points_to(type, tags[holder]))
			return (struct packet_source){ field, .holder = holder };
	/* What nftables passes around begins with that pointer. */
	if (points_to(type, "nft_pktinfo"))
		return (struct packet_source){ field, HOLDER_SKB, true };
	return (struct packet_source){ 0 };
}

/* The first among the fields from `first` on. */
static struct packet_source find_packet(const struct probe *probe, size_t first)
{
	for (size_t i = first; i < probe->field_count; i++)
		if (probe->fields[i].role == FIELD_ARGUMENT && source_in(&probe->fields[i]).field)
			return source_in(&probe->fields[i]);
	return (struct packet_source){ 0 };
}

/* 0 if it cannot be read. */
static uint64_t kernel_variable(struct host *host, const char *name)
{
	uint64_t address = kernel_symbol_address(host, NULL, name), value = 0;

	if (address)
		error_free(kernel_read(host, address, &value, sizeof(value)));
	return value;
}

/* A fragment names its page, and these two lead from there to its bytes. */
static void find_pages(struct host *host, struct packet_plan *packets)
{
	struct error *error = kernel_addresses_require(host);

	if (error)
		log_error(host->log, error, "only the linear part of a packet can be read");
	packets->first_page = kernel_variable(host, "vmemmap_base");
	packets->direct_map = kernel_variable(host, "page_offset_base");
}

static bool is_examined(const struct capture_request *request, const struct match *match)
{
	return !match_is_callee(match) &&
	       (capture_filters_packets(request) || request->packet_summary || match->at_interface);
}

static void plan_capture(struct captures *captures, const struct match *match, struct capture_plan *capture)
{
	const struct capture_request *request = captures->request;
	struct field *field;

	if (!is_examined(request, match))
		return;
	/* The call may change or free the packet. */
	capture->needs_entry = capture->needs_arguments = true;
	if (request->tracks_packets || request->netns) {
		field = probe_add_capture(&captures->arena, &capture->probe, "trail", sizeof(struct captured_trail));
		field->role = FIELD_TRAIL;
		field->type = type_integer(1, false);
	}
	if ((!request->packet_summary && !match->at_interface) || match->omits_packet)
		return;
	field = probe_add_capture(&captures->arena, &capture->probe, "packet", sizeof(struct captured_packet));
	field->role = FIELD_PACKET;
	field->type = type_integer(1, false);
}

static struct error *plan_targets(struct captures *captures, const target_vec *targets)
{
	const struct capture_request *request = captures->request;
	const char *filter = request->packet_filters.count ? "--filter-pkt" : "--filter-netns";
	bool filters = capture_filters_packets(request), any = false;

	if (!targets_traced_count(targets))
		return NULL;
	for (size_t i = 0; i < targets->count; i++) {
		struct target *target = targets->items[i];

		if (match_is_callee(target->match))
			continue;
		if (!target->skipped && find_packet(&target->match->probe, 0).field) {
			plan_capture(captures, target->match, &captures->plans[i]);
			any = true;
		} else if (!target->skipped && filters) {
			target->skipped = arena_printf(&captures->arena, "it has no " PACKET_TYPES " for %s", filter);
		}
	}
	if (any || (!filters && !request->packet_summary)) {
		find_pages(captures->host, captures->packets);
		return NULL;
	}
	return error_fix(error_usage("%s needs an " PACKET_TYPES ", and %s%s", filters ? filter : "--output-pkt",
				     targets->count == 1 ? targets->items[0]->match->probe.name : "no target",
				     targets->count == 1 ? " has none" : " has one"),
			 "trace something that is given a packet, such as -k ip_rcv");
}

struct error *packets_plan(struct captures *captures, const target_vec *targets)
{
	bool shows_packets = captures->request->packet_summary;

	vec_each (target, targets)
		shows_packets |= (*target)->match->at_interface;
	if (!capture_filters_packets(captures->request) && !shows_packets)
		return NULL;
	return compile_filters(captures, shows_packets) ?: plan_targets(captures, targets);
}

/* The offset from REG_CALL of a member of the struct packet_view at offset `view`. */
#define IN_VIEW(view, member) ((view) + (int32_t)offsetof(struct packet_view, member))

static void apply_filter(const struct packet_filter *filter, int32_t view, uint32_t room, label_id drop,
			 struct emitter *emitter)
{
	struct packet_copy copy = { room, IN_VIEW(view, copied), IN_VIEW(view, length) };
	struct assembler *out = emitter->out;
	label_id raw_ip = asm_label(out), done = asm_label(out);

	asm_load(out, 8, BPF_REG_1, REG_CALL, IN_VIEW(view, is_ethernet));
	asm_jump_if_imm(out, BPF_JEQ, BPF_REG_1, 0, raw_ip);
	emit_classic(emitter, &filter->ethernet, &copy, drop);
	asm_jump(out, done);
	asm_bind(out, raw_ip);
	emit_classic(emitter, &filter->raw_ip, &copy, drop);
	asm_bind(out, done);
}

static void count_tag(struct assembler *out, int32_t size)
{
	asm_load(out, 8, BPF_REG_1, REG_CALL, size);
	asm_alu_imm(out, BPF_ADD, BPF_REG_1, VLAN_TAG_SIZE);
	asm_store(out, 8, REG_CALL, size, BPF_REG_1);
}

/* Puts an offloaded VLAN tag back into the copy, by moving the addresses into the room before it. */
static void restore_tag(struct assembler *out, int32_t view)
{
	label_id done = asm_label(out);

	asm_load(out, 8, BPF_REG_2, REG_CALL, IN_VIEW(view, tag));
	asm_jump_if_imm(out, BPF_JEQ, BPF_REG_2, 0, done);
	asm_alu_imm(out, BPF_ADD, REG_PACKET, -VLAN_TAG_SIZE);
	for (int32_t at = 0; at < 2 * ETH_ALEN; at += VLAN_TAG_SIZE) {
		asm_load(out, VLAN_TAG_SIZE, BPF_REG_1, REG_PACKET, at + VLAN_TAG_SIZE);
		asm_store(out, VLAN_TAG_SIZE, REG_PACKET, at, BPF_REG_1);
	}
	asm_store(out, VLAN_TAG_SIZE, REG_PACKET, 2 * ETH_ALEN, BPF_REG_2);
	count_tag(out, IN_VIEW(view, length));
	count_tag(out, IN_VIEW(view, copied));
	asm_bind(out, done);
}

static void capture_summary(struct assembler *out, int32_t view, const struct field *field)
{
	int32_t to = in_payload(field->offset);
	label_id fits = asm_label(out), done = asm_label(out);

	asm_load(out, 8, BPF_REG_1, REG_CALL, IN_VIEW(view, length));
	asm_store(out, 4, REG_CALL, to + (int32_t)offsetof(struct captured_packet, length), BPF_REG_1);
	asm_load(out, 8, BPF_REG_1, REG_CALL, IN_VIEW(view, is_ethernet));
	asm_store(out, 2, REG_CALL, to + (int32_t)offsetof(struct captured_packet, is_ethernet), BPF_REG_1);
	asm_load(out, 8, BPF_REG_2, REG_CALL, IN_VIEW(view, copied));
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
	asm_load(out, 8, BPF_REG_3, REG_CALL, IN_VIEW(view, device_name));
	asm_jump_if_imm(out, BPF_JEQ, BPF_REG_3, 0, done);
	emit_read(out, to, INTERFACE_NAME_SIZE, false);
	asm_bind(out, done);
}

/* Fills the view, and leaves REG_PACKET at the copy. */
static void read_packet(const struct packet_plan *packets, struct trail_call packet, int32_t view,
			struct emitter *emitter)
{
	struct assembler *out = emitter->out;

	asm_load(out, 8, BPF_REG_2, REG_CALL, packet.packet);
	asm_constant(out, BPF_REG_1, packets->first_page);
	asm_store(out, 8, REG_CALL, IN_VIEW(view, first_page), BPF_REG_1);
	asm_constant(out, BPF_REG_1, packets->direct_map);
	asm_store(out, 8, REG_CALL, IN_VIEW(view, direct_map), BPF_REG_1);
	asm_address(out, BPF_REG_1, REG_CALL, view);
	asm_constant(out, BPF_REG_3, packet.holder);
	asm_constant(out, BPF_REG_4, packets->copy_size);
	asm_raw(out, BPF_JMP | BPF_CALL, 0, 0, 0, GENERATED_HELPER_BASE + GENERATED_READ_PACKET);
	asm_jump_if_imm(out, BPF_JEQ, BPF_REG_0, 0, emitter->failed);
	asm_address(out, REG_PACKET, REG_CALL, IN_VIEW(view, bytes));
}

static void apply_filters(const struct packet_plan *packets, bool names_vlan, int32_t view, label_id drop,
			  struct emitter *emitter)
{
	for (size_t i = 0; i < packets->filter_count; i++)
		if (packets->filters[i].names_vlan == names_vlan)
			apply_filter(&packets->filters[i], view, packets->copy_size, drop, emitter);
}

/* One hook's work on its packet. */
struct examination {
	const struct captures *captures;
	const struct field *summary; /* or NULL */
	struct trail_call packet;
	int32_t view;
	label_id drop, done;
};

/* Reads the packet, applies the pcap filters if it `filters`, and captures it. Goes on at `done`. */
static void read_and_filter(const struct examination *work, bool filters, struct emitter *emitter)
{
	const struct packet_plan *packets = work->captures->packets;
	struct assembler *out = emitter->out;

	filters = filters && packets->filter_count;
	if (!filters && !work->summary) {
		asm_jump(out, work->done);
		return;
	}
	emitter->failed = asm_label(out);
	read_packet(packets, work->packet, work->view, emitter);
	/* As in a live tcpdump, only a filter that asks about VLANs sees an offloaded tag. */
	if (filters)
		apply_filters(packets, false, work->view, work->drop, emitter);
	restore_tag(out, work->view);
	if (filters)
		apply_filters(packets, true, work->view, work->drop, emitter);
	if (work->summary)
		capture_summary(out, work->view, work->summary);
	asm_jump(out, work->done);
	asm_bind(out, emitter->failed);
	if (filters)
		generate_count(out, offsetof(struct shared_state, filter_errors));
	else
		asm_store_imm(out, 8, REG_CALL, in_payload(work->summary->capture), (int32_t)CAPTURE_NOT_EVALUATED);
	asm_jump(out, filters ? work->drop : work->done);
}

/* For a packet that is not tracked: goes on at `done` if it matches, and then tracks it if the run does. */
static void match_packet(struct examination work, struct emitter *emitter)
{
	const struct capture_request *request = work.captures->request;
	struct assembler *out = emitter->out;
	label_id done = work.done;

	work.done = asm_label(out);
	read_and_filter(&work, true, emitter);
	asm_bind(out, work.done);
	if (request->tracks_packets || request->netns)
		generate_trail(out, work.packet, TRAIL_PLACE);
	if (request->netns) {
		asm_load(out, 4, BPF_REG_1, REG_CALL,
			 work.packet.trail + (int32_t)offsetof(struct captured_trail, netns));
		asm_constant(out, BPF_REG_2, request->netns);
		asm_jump_if(out, BPF_JNE, BPF_REG_1, BPF_REG_2, work.drop);
	}
	if (request->tracks_packets)
		generate_trail(out, work.packet, TRAIL_BEGIN);
	asm_jump(out, done);
}

static void track_packet(struct examination work, enum packet_duty duty, const struct field *copy,
			 struct emitter *emitter)
{
	struct assembler *out = emitter->out;
	struct trail_call of_copy = work.packet;
	label_id unknown = asm_label(out), done = work.done;

	of_copy.packet = in_payload(copy->offset);
	work.done = asm_label(out);
	generate_trail(out, work.packet, TRAIL_FIND);
	asm_jump_if_imm(out, BPF_JEQ, BPF_REG_0, 0, unknown);
	read_and_filter(&work, false, emitter);
	asm_bind(out, unknown);
	if (duty == DUTY_COPY)
		generate_trail(out, of_copy, TRAIL_FORGET);
	if (duty == DUTY_MATCH || duty == DUTY_MATCH_AND_END)
		match_packet(work, emitter);
	else
		asm_jump(out, work.drop);
	asm_bind(out, work.done);
	if (duty == DUTY_COPY)
		generate_trail(out, of_copy, TRAIL_COPY);
	if (duty == DUTY_END || duty == DUTY_MATCH_AND_END)
		generate_trail(out, work.packet, TRAIL_FORGET);
	asm_jump(out, done);
}

/* Gives the offset of the packet's address in the record. */
static int32_t locate_packet(struct packet_source source, struct emitter *emitter)
{
	int32_t address = source.is_indirect ? emitter_reserve(emitter, sizeof(uint64_t)) : 0;

	if (!source.is_indirect)
		return in_payload(source.field->offset);
	asm_load(emitter->out, 8, BPF_REG_3, REG_CALL, in_payload(source.field->offset));
	emit_read(emitter->out, address, sizeof(uint64_t), false);
	return address;
}

void generate_packet(const struct captures *captures, const struct target *target, label_id drop,
		     struct emitter *emitter)
{
	const struct probe *probe = &target->capture->probe;
	const struct match *match = target->match;
	const struct field *trail = probe_field(probe, FIELD_TRAIL);
	struct packet_source first = find_packet(probe, 0), source = first;
	struct examination work = { captures, probe_field(probe, FIELD_PACKET), .drop = drop };
	uint32_t workspace = emitter->workspace;

	if (first.field && match->packet_duty == DUTY_COPY)
		source = find_packet(probe, first.field - probe->fields + 1);
	if (!captures->packets || !is_examined(captures->request, match) || !first.field || !source.field)
		return;
	work.packet = (struct trail_call){ trail ? in_payload(trail->offset) : 0, locate_packet(source, emitter),
					   source.holder };
	work.view = emitter_reserve(emitter, sizeof(struct packet_view) + 2 * (size_t)captures->packets->copy_size);
	work.done = asm_label(emitter->out);
	if (captures->request->tracks_packets)
		track_packet(work, match->packet_duty, first.field, emitter);
	else
		match_packet(work, emitter);
	asm_bind(emitter->out, work.done);
	if (match->is_silent)
		asm_jump(emitter->out, drop);
	emitter->workspace = workspace;
}
