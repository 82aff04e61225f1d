/* The words that stand for a whole question after `stat`. */
#pragma once

#include "base/error.h"
#include "plan/request.h"

struct stat_preset {
	const char *name, *summary;
	/* Adds targets, keys and measures. The first measure is there already. */
	struct error *(*apply)(struct request *request, struct stat_spec *spec);
	bool is_brief; /* its text is a table without histograms, unless --hist is given */
};

/* Ends with a zeroed one. */
extern const struct stat_preset stat_presets[];

bool stat_preset_exists(const char *name);
must_check struct error *stat_preset_find(const char *name, const struct stat_preset **preset);
