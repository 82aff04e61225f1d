/* Which functions the software engine probes. */
#pragma once

#include "plan/plan.h"

/*
 * Gives the software source to each target that can have it, and fills the plan's functions. After a failure, such as
 * too many probes, there are none.
 */
must_check struct error *plan_software(struct plan *plan);
/* Whether it is of a kind that has code to probe. */
bool target_takes_probes(const struct target *target);
size_t plan_site_count(const struct plan *plan);
/* Why the function at an address takes no path probes, or NULL if --follow would put them there. */
const char *software_refusal(struct plan *plan, uint64_t function);
void chooser_free(struct chooser *chooser);
