/* A pass-through as a classic tc filter, for kernels without tcx. Unlike a link, it outlives a killed run. */
#pragma once

#include "host/net/interfaces.h"

/* `claim` is a descriptor that marks the filter as in use until it is closed; it may be set after a failure too. */
must_check struct error *clsact_attach(const struct pass_through *pass, const struct log *log, int *claim);
/* Removes the filter, and the qdisc if lbrtrace made it and nothing else uses it. */
void clsact_detach(const struct pass_through *pass, const struct log *log);
/* Does the same for the filters that killed runs left in this network namespace. */
void clsact_sweep(const struct log *log);
