/* Puts the software engine's probes in place. */
#pragma once

#include "live/attach.h"

/*
 * Call this after the targets are hooked: the later of two probes on an entry runs first. A site that the kernel
 * refuses is planned around, so the graphs are final only afterwards.
 */
must_check struct error *sites_attach(struct hooks *hooks);
