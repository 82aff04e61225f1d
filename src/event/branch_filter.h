/* The words of --branch-filter, which are perf's. */
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "event/branch.h"

/* No word at all means every kind. Errors are usage errors. */
must_check struct error *branch_filter_parse(const string_vec *words, struct branch_filter *filter);
