/* Keeps the Last Branch Record running on every CPU, so that snapshots have something to read. */
#pragma once

#include "event/branch.h"
#include "host/host.h"

struct lbr;

/* Opens the perf events and proves them with a real snapshot. The error says why there is no usable LBR. */
must_check struct error *lbr_open(struct host *host, struct branch_filter wanted, struct lbr **lbr);
/* The same with the filter of rebuilt paths, or with none if that cannot be had. */
must_check struct error *lbr_open_for_rebuilding(struct host *host, struct lbr **lbr);
const struct lbr_setup *lbr_setup(const struct lbr *lbr);

void lbr_close(struct lbr *lbr);
/* What lbr_open() would give, for a run that only wants to know. Its depth is 0 if there is no usable LBR. */
struct lbr_setup lbr_setup_on_offer(struct host *host, struct branch_filter wanted);
