/* Finds a rule of nftables by the address of one of its expressions. It only reads the kernel's memory. */
#pragma once

#include "host/host.h"

struct nft_place {
	uint64_t table, expression; /* their addresses */
	uint64_t handles_given;	    /* by the table at that time, which shows that no rule has been added since */
};

struct nft_rule_name {
	char chain[256];
	uint64_t handle;
};

/* False if the ruleset has changed, or cannot be read. */
must_check bool nft_find_rule(struct host *host, struct nft_place place, struct nft_rule_name *name);
