/*
 * The places in the kernel at which a packet is watched on its journey. The matcher hooks them, and analysis knows each
 * event's stage by the name of its probe. A function that a kernel lacks is left out.
 */
#pragma once

#include "event/probe.h"

enum packet_stage {
	AT_OTHER_FUNCTION,
	AT_OUTPUT, /* from a socket or a tunnel into IP */
	AT_RECEIVE,
	AT_TRANSMIT,
	AT_BRIDGE,
	AT_FORWARD,
	AT_LOCAL_INPUT,
	AT_NETFILTER, /* values: the hook and the family */
	AT_QDISC,     /* value: its kind */
	AT_PROTOCOL,  /* that the kernel itself answers */
	AT_SOCKET,
	AT_MERGE, /* GRO or reassembly may make it part of another */
	AT_NFT_CHAIN,
	AT_COPY, /* the second packet is the original */
	AT_DROP, /* arguments: the packet, where from, and the reason */
	AT_FREE,
	/* These are watched as they end. */
	AT_NFT_VERDICT, /* the first argument is the rule's expression; value: the verdict */
	AT_LISTENER,	/* value: the socket's count of drops */
	AT_PROGRAM,
};

/* The values of AT_NFT_CHAIN. */
enum nft_value {
	NFT_TABLE,
	NFT_HANDLES_GIVEN,
	NFT_FAMILY,
	NFT_POLICY,
	NFT_TABLE_NAME,
	NFT_CHAIN_NAME,
};

struct stage_site {
	const char *pattern;
	enum packet_stage stage;
	bool is_tracepoint;
	const char *filter;	   /* or NULL */
	const char *const *values; /* end with NULL; or NULL */
};

/* Ends with a NULL pattern. */
extern const struct stage_site stage_sites[];

/* NULL if it is no stage. */
const struct stage_site *stage_site_named(const char *name, bool is_tracepoint);
enum packet_stage stage_of(const struct probe *probe);

static inline bool stage_is_at_exit(enum packet_stage stage)
{
	return stage >= AT_NFT_VERDICT;
}

/* Whether the filter is tried there. The other stages only look whether a packet is tracked, which costs far less. */
static inline bool stage_tries_filter(enum packet_stage stage)
{
	return stage == AT_OUTPUT || stage == AT_RECEIVE || stage == AT_TRANSMIT || stage == AT_LOCAL_INPUT ||
	       stage == AT_DROP || stage == AT_PROGRAM;
}
