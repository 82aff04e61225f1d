/* For generic XDP the kernel switches a device's LRO and hardware GRO off, and would leave them off. */
#pragma once

#include <net/if.h>

#include "base/error.h"

#define FEATURE_WORDS 4

struct offloads {
	char interface[IF_NAMESIZE];
	uint32_t switched_off[FEATURE_WORDS];
};

/* Call these two just before and just after attaching. The second says so if anything has changed. */
struct offloads offloads_before(const char *interface);
void offloads_after(struct offloads *offloads, const struct log *log);
/* After detaching: switches on again what the kernel switched off. */
void offloads_restore(const struct offloads *offloads, const struct log *log);
