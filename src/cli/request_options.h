/* The options that say what to trace, which several verbs share. */
#pragma once

#include "cli/options.h"
#include "cli/request_choice.h"

/* The target of each is a struct request_choice. */
extern const struct option_spec target_options[], call_options[], limit_options[], branch_options[], gather_options[];

#define TARGETS_TITLE "Targets (each takes a comma list and wildcards)"

/* The groups of a verb that traces. It may continue either pair with a group that has no title. */
/* clang-format off */
#define TARGET_GROUPS(choice) { TARGETS_TITLE, target_options, choice }, { "Which calls", call_options, choice }
#define DETAIL_GROUPS(choice) { "Branches", branch_options, choice }, { "Output", gather_options, choice }
/* clang-format on */
