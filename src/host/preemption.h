/* Where each CPU keeps its preemption count, which tells an interrupt from the task that it landed on. */
#pragma once

#include "host/host.h"

/* Fills one address for each CPU below `cpu_count`; 0 for one that cannot exist. */
must_check struct error *preempt_count_addresses(struct host *host, uint64_t *addresses, uint32_t cpu_count);
