/* The steps of one packet, or of one copy of it, and the fate that they add up to. */
#pragma once

#include "base/table.h"
#include "event/packet.h"
#include "event/stage.h"

#define NFT_NAME_SIZE 256
#define QDISC_KIND_SIZE 16

struct step {
	const struct probe *probe;
	enum packet_stage stage;
	uint64_t time_ns;
	uint32_t netns; /* 0 if it is not known */
	uint16_t cpu;
	bool has_packet, is_changed; /* the second: its addresses, ports or protocol differ from the step before */
	struct captured_packet packet;
	uint32_t hook, family; /* of netfilter */
	char qdisc[QDISC_KIND_SIZE];
	int32_t verdict; /* of a program */
};

typedef vec(struct step) step_vec;

enum fate {
	FATE_UNKNOWN,
	FATE_DELIVERED,
	FATE_SENT,
	FATE_DROPPED,
	FATE_CONSUMED,
};

/* What the last base chain of nftables did with the packet. */
struct nft_decision {
	uint64_t table, handles_given, expression; /* the last is 0 unless a rule gave a verdict */
	uint32_t family;
	bool drops;
	char table_name[NFT_NAME_SIZE], chain_name[NFT_NAME_SIZE];
};

struct trail {
	uint32_t copy;
	step_vec steps;
	enum fate fate;
	bool has_ended;
	bool has_moved; /* it has passed a stage since it was last copied, or became a copy */
	bool has_gap;	/* events were lost meanwhile, or it has too many steps */
	uint32_t lost;	/* the run's count at the last step */

	/* Of a drop. */
	const char *reason;	   /* the kernel's name for it, or NULL */
	uint64_t location;	   /* where the call that dropped it returns to, or 0 */
	const struct probe *judge; /* the program or listener that dropped it, or NULL */
	struct nft_decision decision;
};

/* Adds an event of the packet, which may end the trail. */
void trail_take(struct trail *trail, const struct event *event);
/* Ends one whose buffer was not seen to be freed. */
void trail_abandon(struct trail *trail);
/* Equal for trails that took the same course to the same end. */
uint64_t trail_signature(const struct trail *trail);
/* The last step that is a stage of the network, and not mere housekeeping; or NULL. */
const struct step *trail_last_stage(const struct trail *trail);
/* `to` is zeroed or freed, and shares no memory with `from` afterwards. */
void trail_copy(struct trail *to, const struct trail *from);
/* Whether the result of a program's event drops its packet. */
bool verdict_drops(const struct event *event);

/* The key of its FACT_RULE. */
static inline uint64_t nft_rule_key(const struct nft_decision *decision)
{
	return hash_bytes(decision, offsetof(struct nft_decision, family));
}

static inline bool step_is_stage(const struct step *step)
{
	return step->stage != AT_OTHER_FUNCTION && step->stage != AT_COPY && step->stage != AT_DROP &&
	       step->stage != AT_FREE && step->stage != AT_LISTENER;
}
