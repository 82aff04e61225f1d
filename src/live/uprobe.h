/* Links to user code. */
#pragma once

#include "live/loader.h"

/* Sets what a program for VIA_UPROBE or VIA_UPROBE_MULTI is loaded as. */
void uprobe_aim(enum mechanism mechanism, struct recipe *recipe);
/* The locations are in one object. There is only one for VIA_UPROBE. */
must_check struct error *uprobe_link(const struct plan *plan, enum mechanism mechanism, int program,
				     const uint64_t *locations, const uint64_t *cookies, size_t count, bool at_return,
				     int *link);
