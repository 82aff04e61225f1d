#include "codegen/packet.h"

#include <net/ethernet.h>

#include "abi/hook.h"
#include "abi/packet.h"
#include "codegen/gather.h"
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

static bool type_points_to_packet(const struct type *type, enum packet_holder *holder)
{
	static const char *const tags[HOLDER_COUNT] = { "sk_buff", "xdp_buff", "xdp_frame" };

	if (type->kind != TYPE_POINTER || !type->target->tag)
		return false;
	for (*holder = 0; *holder < HOLDER_COUNT; (*holder)++)
		if (text_equal(type->target->tag, tags[*holder]))
			return true;
	return false;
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

static const struct field *find_packet(const struct probe *probe, enum packet_holder *holder)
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
		enum packet_holder holder;

		if (match_is_callee(target->match))
			continue;
		if (!target->skipped && find_packet(&target->match->probe, &holder)) {
			plan_capture(captures, target->match, &captures->plans[i]);
			any = true;
		} else if (!target->skipped && packets->filter_count) {
			target->skipped = "it has no " PACKET_TYPES " for --filter-pkt";
		}
	}
	if (any || (!packets->filter_count && !captures->request->packet_summary)) {
		find_pages(captures->host, captures->packets);
		return NULL;
	}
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

/* Fills the view from the packet that r2 points to, and leaves REG_PACKET at the copy. */
static void read_packet(const struct packet_plan *packets, enum packet_holder holder, int32_t view,
			struct emitter *emitter)
{
	struct assembler *out = emitter->out;

	asm_constant(out, BPF_REG_1, packets->first_page);
	asm_store(out, 8, REG_CALL, IN_VIEW(view, first_page), BPF_REG_1);
	asm_constant(out, BPF_REG_1, packets->direct_map);
	asm_store(out, 8, REG_CALL, IN_VIEW(view, direct_map), BPF_REG_1);
	asm_address(out, BPF_REG_1, REG_CALL, view);
	asm_constant(out, BPF_REG_3, holder);
	asm_constant(out, BPF_REG_4, packets->copy_size);
	asm_raw(out, BPF_JMP | BPF_CALL, 0, 0, 0, GENERATED_HELPER_BASE + GENERATED_READ_PACKET);
	asm_jump_if_imm(out, BPF_JEQ, BPF_REG_0, 0, emitter->failed);
	asm_address(out, REG_PACKET, REG_CALL, IN_VIEW(view, bytes));
}

static void apply_filters(const struct packet_plan *packets, int32_t view, label_id drop, struct emitter *emitter)
{
	/* As in a live tcpdump, only a filter that asks about VLANs sees an offloaded tag. */
	for (size_t i = 0; i < packets->filter_count; i++)
		if (!packets->filters[i].names_vlan)
			apply_filter(&packets->filters[i], view, packets->copy_size, drop, emitter);
	restore_tag(emitter->out, view);
	for (size_t i = 0; i < packets->filter_count; i++)
		if (packets->filters[i].names_vlan)
			apply_filter(&packets->filters[i], view, packets->copy_size, drop, emitter);
}

void generate_packet(const struct captures *captures, const struct target *target, label_id drop,
		     struct emitter *emitter)
{
	const struct packet_plan *packets = captures->packets;
	enum packet_holder holder;
	const struct field *pointer = packets && is_examined(captures->request, target->match)
					      ? find_packet(&target->capture->probe, &holder)
					      : NULL;
	const struct field *summary = probe_field(&target->capture->probe, FIELD_PACKET);
	struct assembler *out = emitter->out;
	int32_t view;
	label_id done;

	if (!pointer)
		return;
	view = emitter_reserve(emitter, sizeof(struct packet_view) + 2 * (size_t)packets->copy_size);
	emitter->failed = asm_label(out);
	done = asm_label(out);
	asm_load(out, 8, BPF_REG_2, REG_CALL, in_payload(pointer->offset));
	read_packet(packets, holder, view, emitter);
	apply_filters(packets, view, drop, emitter);
	if (summary)
		capture_summary(out, view, summary);
	asm_jump(out, done);
	asm_bind(out, emitter->failed);
	if (packets->filter_count) {
		generate_count(out, offsetof(struct shared_state, filter_errors));
		asm_jump(out, drop);
	} else if (summary) {
		asm_store_imm(out, 8, REG_CALL, in_payload(summary->capture), (int32_t)CAPTURE_NOT_EVALUATED);
	}
	asm_bind(out, done);
	emitter->workspace = view;
}
