/* pcap-filter(7) expressions as classic BPF. libpcap's own headers clash with the kernel's, so they stay out of this.
 */
#pragma once

#include "base/error.h"

struct classic_instruction {
	uint16_t code;
	uint8_t if_true, if_false;
	uint32_t constant;
};

/* All its jumps go forward. One without instructions matches nothing. */
struct classic_program {
	const struct classic_instruction *code;
	size_t count;
};

struct packet_filter {
	struct classic_program ethernet, raw_ip;
	bool names_vlan;
};

/* Host names come from /etc/hosts only. A filter that does not compile for Ethernet is a usage error. */
must_check struct error *packet_filter_compile(const char *text, struct arena *arena, struct packet_filter *filter);
