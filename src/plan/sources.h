/* Where each target's branches come from. */
#pragma once

#include "plan/plan.h"
#include "source/lbr/lbr.h"

/* Sets the source of every target, and says why when it is not the first choice. `*lbr` stays NULL if none uses it. */
must_check struct error *choose_sources(struct plan *plan, struct lbr **lbr);
/* With --branch-source soft, fails if no target has a path. The kernel can still refuse probes, so ask after attaching.
 */
must_check struct error *check_software_paths(const struct plan *plan);
