/* --dry-run: the plan, printed. */
#pragma once

#include "cli/output.h"
#include "plan/plan.h"

void plan_put(struct output *output, const struct plan *plan, enum output_format format);
