#include "analyze/journey/trail.h"

#include <linux/bpf.h>
#include <linux/netfilter.h>
#include <linux/pkt_cls.h>

#include "analyze/cause/failure.h"
#include "base/text.h"

/* A packet that goes in circles gets no more. */
#define STEPS_MAX 1024
#define REASON_PREFIX "SKB_DROP_REASON_"

static const struct field *argument(const struct event *event, size_t index)
{
	return index < event->probe->field_count ? &event->probe->fields[index] : NULL;
}

static uint64_t value_number(const struct event *event, size_t index)
{
	return field_number(probe_value(event->probe, index), event->payload);
}

static void copy_value_text(const struct event *event, size_t index, char *text, size_t size)
{
	cleanup_free char *value = field_text(probe_value(event->probe, index), event->payload);

	snprintf(text, size, "%s", value);
}

static bool is_xdp(const struct probe *probe)
{
	return probe_result(probe) && probe_result(probe)->format == FORMAT_XDP_VERDICT;
}

bool verdict_drops(const struct event *event)
{
	uint32_t verdict = field_number(probe_result(event->probe), event->payload);

	return is_xdp(event->probe) ? verdict <= XDP_DROP || verdict > XDP_REDIRECT : verdict == TC_ACT_SHOT;
}

const struct step *trail_last_stage(const struct trail *trail)
{
	for (size_t i = trail->steps.count; i-- > 0;)
		if (step_is_stage(&trail->steps.items[i]))
			return &trail->steps.items[i];
	return NULL;
}

static bool differs_from_last(const struct trail *trail, const struct captured_packet *packet)
{
	struct packet_headers before, now;
	size_t last = trail->steps.count;

	while (last && !trail->steps.items[last - 1].has_packet)
		last--;
	if (!last)
		return true;
	packet_decode(&trail->steps.items[last - 1].packet, &before);
	packet_decode(packet, &now);
	return !text_equal(before.source, now.source) || !text_equal(before.destination, now.destination) ||
	       !text_equal(before.protocol, now.protocol) || before.source_port != now.source_port ||
	       before.destination_port != now.destination_port || before.fragment_offset != now.fragment_offset;
}

static void add_step(struct trail *trail, const struct event *event, enum packet_stage stage)
{
	struct step step = { event->probe, stage, event->call->time_ns, event_trail(event).netns,
			     .cpu = event->call->cpu };

	/* By its end, a dropped packet may be half taken apart. */
	step.has_packet = (stage != AT_DROP || !trail->steps.count) && event_packet(event, &step.packet);
	step.is_changed = step.has_packet && differs_from_last(trail, &step.packet);
	if (trail->steps.count && (!step.netns || !step_is_stage(&step)))
		step.netns = vec_last(&trail->steps)->netns ?: step.netns;
	if (stage == AT_NETFILTER) {
		step.hook = value_number(event, 0);
		step.family = value_number(event, 1);
	} else if (stage == AT_QDISC) {
		copy_value_text(event, 0, step.qdisc, sizeof(step.qdisc));
	} else if (stage == AT_PROGRAM) {
		step.verdict = (int32_t)field_number(probe_result(event->probe), event->payload);
	}
	if (trail->steps.count == STEPS_MAX) {
		trail->steps.count--;
		trail->has_gap = true;
	}
	vec_push(&trail->steps, step);
	trail->has_moved |= step_is_stage(&step);
}

/* Until a rule says otherwise, the policy holds. */
static void enter_chain(struct nft_decision *decision, const struct event *event)
{
	*decision = (struct nft_decision){ .table = value_number(event, NFT_TABLE),
					   .handles_given = value_number(event, NFT_HANDLES_GIVEN),
					   .family = value_number(event, NFT_FAMILY) };
	decision->drops = decision->table && value_number(event, NFT_POLICY) == NF_DROP;
	copy_value_text(event, NFT_TABLE_NAME, decision->table_name, sizeof(decision->table_name));
	copy_value_text(event, NFT_CHAIN_NAME, decision->chain_name, sizeof(decision->chain_name));
}

static const char *reason_name(const struct field *field, const uint8_t *payload)
{
	uint64_t reason = field_number(field, payload);

	for (uint32_t i = 0; field && field->type->kind == TYPE_ENUM && i < field->type->count; i++) {
		const char *name = field->type->enumerators[i].name;

		if ((uint64_t)field->type->enumerators[i].value == reason)
			return name + (starts_with(name, REASON_PREFIX) ? strlen(REASON_PREFIX) : 0);
	}
	return NULL;
}

static enum fate fate_without_drop(const struct trail *trail, bool is_freed)
{
	const struct step *last = trail_last_stage(trail);
	enum packet_stage stage = last ? last->stage : AT_OTHER_FUNCTION;

	if (trail->judge)
		return FATE_DROPPED;
	if (stage == AT_SOCKET)
		return FATE_DELIVERED;
	if (stage == AT_TRANSMIT || (last && stage == AT_PROGRAM && is_xdp(last->probe) && last->verdict == XDP_TX))
		return FATE_SENT;
	return is_freed && stage != AT_MERGE ? FATE_CONSUMED : FATE_UNKNOWN;
}

static void end_trail(struct trail *trail, enum fate fate)
{
	trail->fate = fate;
	trail->has_ended = true;
	if (!text_equal(trail->reason, "NETFILTER_DROP") || !trail->decision.drops)
		trail->decision = (struct nft_decision){ 0 };
}

void trail_abandon(struct trail *trail)
{
	end_trail(trail, fate_without_drop(trail, false));
}

void trail_take(struct trail *trail, const struct event *event)
{
	enum packet_stage stage = stage_of(event->probe);

	trail->has_gap |= trail->steps.count && trail->lost != event->call->lost;
	trail->lost = event->call->lost;
	if (stage == AT_NFT_CHAIN) {
		enter_chain(&trail->decision, event);
		return;
	}
	/* The values of a stage at an exit come in pairs: as it began, and as it ended. */
	if (stage == AT_NFT_VERDICT) {
		trail->decision.expression = field_number(argument(event, 0), event->payload);
		trail->decision.drops = trail->decision.table && value_number(event, 1) == NF_DROP;
		return;
	}
	add_step(trail, event, stage);
	if (step_is_stage(vec_last(&trail->steps))) {
		trail->decision.drops = false;
		trail->judge = stage == AT_PROGRAM && verdict_drops(event) ? event->probe : NULL;
	}
	if (stage == AT_LISTENER && value_number(event, 0) != value_number(event, 1))
		trail->judge = event->probe;
	if (stage == AT_DROP) {
		trail->location = field_number(argument(event, 1), event->payload);
		trail->reason = reason_name(argument(event, 2), event->payload);
		end_trail(trail, FATE_DROPPED);
	} else if (stage == AT_FREE) {
		end_trail(trail, fate_without_drop(trail, true));
	}
}

static void put_course(struct buffer *course, const struct step *step)
{
	struct packet_headers headers;

	put_varint(course, step->stage == AT_PROGRAM ? step->probe->id : 0);
	put_varint(course, step->stage);
	put_varint(course, step->netns);
	put_varint(course, step->hook);
	put_varint(course, (uint32_t)step->verdict);
	put_string(course, step->qdisc);
	put_string(course, step->stage == AT_RECEIVE || step->stage == AT_TRANSMIT ? step->packet.interface : NULL);
	if (!step->is_changed)
		return;
	packet_decode(&step->packet, &headers);
	put_string(course, headers.protocol);
}

uint64_t trail_signature(const struct trail *trail)
{
	cleanup_buffer struct buffer course = { 0 };
	const struct step *previous = NULL;

	vec_each (step, &trail->steps) {
		/* Whether a segment waits in the socket's backlog first is chance. */
		if (!step_is_stage(step) || (previous && previous->stage == AT_SOCKET && step->stage == AT_SOCKET))
			continue;
		put_course(&course, step);
		previous = step;
	}
	put_varint(&course, trail->fate);
	put_varint(&course, trail->has_gap);
	put_varint(&course, trail->location);
	put_string(&course, trail->reason);
	put_varint(&course, nft_rule_key(&trail->decision));
	put_string(&course, trail->decision.chain_name);
	return hash_bytes(course.bytes, course.size);
}

void trail_copy(struct trail *to, const struct trail *from)
{
	*to = *from;
	to->steps = (step_vec){ 0 };
	vec_assign(&to->steps, &from->steps);
}
