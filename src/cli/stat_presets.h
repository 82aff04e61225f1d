/* The words that stand for a whole question after `stat`. */
#pragma once

#include "base/error.h"
#include "plan/request.h"

struct stat_preset {
	const char *name;
	/* Adds targets, keys and measures. The first measure, by default a histogram of `duration`, is there already.
	 */
	struct error *(*apply)(struct request *request, struct stat_spec *spec);
	bool is_brief; /* its text is a table without histograms, unless --hist is given */
};

bool stat_preset_exists(const char *name);
must_check struct error *stat_preset_find(const char *name, const struct stat_preset **preset);
