/* Links to user code, for the hooks on its functions and for the probes of its paths. */
#pragma once

#include "live/attach/loader.h"

/* Sets what a program for VIA_UPROBE or VIA_UPROBE_MULTI is loaded as. */
void uprobe_aim(enum mechanism mechanism, struct recipe *recipe);
/* Appends links for all of the locations, which are in one object, or for none. */
must_check struct error *uprobe_link(struct linking linking, const struct loader *loader, enum mechanism mechanism,
				     const u64_vec *locations, const uint64_t *cookies);
/* Hooks the plan's catch sites, so that a call that an exception leaves is reported. */
must_check struct error *uprobe_watch_exceptions(struct loader *loader, struct linking linking);
