/* What `lbrtrace lbr` asks of the hardware for a filter. */
#pragma once

#include "event/branch_filter.h"
#include "source/lbr/event.h"

struct lbr_setting {
	struct branch_selection asked; /* as the words have it */
	struct branch_selection kept;  /* with the kind that this recorder counts as part of an excluded one gone too */
	struct lbr_request request;
};

/* The smallest superset that the hardware offers, or why this CPU cannot do it. */
must_check struct error *lbr_setting_for(const struct pmu *pmu, const struct branch_selection *asked,
					 struct lbr_setting *setting);
/* The kinds that take up entries of the ring only to be dropped in software. */
uint32_t lbr_setting_surplus(const struct lbr_setting *setting);
/* Widens `request` to that of a held ring, so that both can run. The error names a ring that records too little. */
must_check struct error *lbr_setting_share(const struct lbr_setting *held, struct lbr_request *request);
