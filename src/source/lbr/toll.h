/* How many entries of the LBR the way from a hooked function to the snapshot takes up on this machine. */
#pragma once

#include "event/branch.h"
#include "host/host.h"

/* Measures it with fexit, or else fentry, while the LBR is on. `*spent` is at most the depth. */
must_check struct error *lbr_measure_toll(struct host *host, const struct lbr_setup *setup, bool at_exit,
					  uint32_t *spent);
