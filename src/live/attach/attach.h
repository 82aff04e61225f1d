/* Puts a plan's hooks in place. They do nothing until the shared state is armed. */
#pragma once

#include "live/attach/loader.h"
#include "live/loss_notices.h"

struct hooks {
	struct loader *loader;
	fd_vec links;
	module_instance_vec modules;
};

/* What the kernel refuses falls back to another mechanism or is skipped, in the plan. Obeys stop_signal(). */
must_check struct error *hooks_attach(struct hooks *hooks, struct loader *loader);
/* Hits that the kernel skipped before they came to a program. */
uint64_t hooks_count_missed(const struct hooks *hooks);
void hooks_detach(struct hooks *hooks);
