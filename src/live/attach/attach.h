/* Puts the hooks of a loader's targets in place. They do nothing until they are switched on and the run is armed. */
#pragma once

#include "live/attach/loader.h"

struct hooks {
	struct loader *loader;
	fd_vec links;
};

/* A target whose hook the kernel refuses falls back on another mechanism, or is skipped. Obeys stop_signal(). */
must_check struct error *hooks_attach(struct hooks *hooks, struct loader *loader);
/* In place of that, for a loader without a plan: notes which tasks descend from the command, if that matters. */
must_check struct error *hooks_follow_command(struct hooks *hooks, struct loader *loader);
/* Safe on zeroed ones. */
void hooks_detach(struct hooks *hooks);
