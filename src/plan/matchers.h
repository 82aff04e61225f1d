/* One function per kind of target. Each adds what a word of the command line names to the plan. */
#pragma once

#include "base/table.h"
#include "plan/plan.h"

/* `seen` holds the targets so far by address, so that a function is traced once however often it is named. */
must_check struct error *match_kernel_functions(struct plan *plan, const char *word, struct table *seen);
must_check struct error *match_programs(struct plan *plan, const char *word, struct table *seen);

/* Why a kernel function is never probed, or NULL. */
const char *denial_reason(const char *name);

/* Sets the fields and payload of a function's target from its prototype, or to raw registers without one. */
void layout_function(struct plan *plan, struct target *target);
