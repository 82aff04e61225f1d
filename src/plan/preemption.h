/* What it means for a plan that the kernel preempts. */
#pragma once

#include "abi/hook.h"
#include "plan/plan.h"

/* Finds out whether it does, and gives system calls hooks that it does not preempt. */
void plan_for_preemption(struct plan *plan);
enum blinding target_blinding(const struct plan *plan, const struct target *target);
