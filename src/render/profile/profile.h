/* A profile for people: hot functions and branches, or annotated code. */
#pragma once

#include "analyze/profile/profile.h"
#include "event/function.h"
#include "render/profile/table.h"
#include "render/report.h"

/* What the parts of that report share. */
struct profile_page {
	struct buffer *out;
	struct catalog *catalog;
	const struct style *style;
	const struct profile *profile;
	const struct report_options *options;
};

/* Whether the options ask for it, or for the function that it is a cold part of. `symbol` may be NULL. */
bool profile_wants(const struct profile_page *page, const struct symbol *symbol);
void profile_put_hot_functions(const struct profile_page *page);
void profile_put_hot_branches(const struct profile_page *page);
/* In the style's view. It fails where the code or its lines are unknown. */
must_check struct error *profile_put_annotated(const struct profile_page *page, const struct symbol *symbol);

/* "symbol+0x1f", or only "+0x1f" inside `here`, which may be NULL. */
void profile_put_address(struct buffer *out, struct catalog *catalog, const struct symbol *here, uint64_t address);
/* Two cells: the share that was mispredicted, and the mean cycles. */
void cells_of_measures(struct profile_table *table, const struct profile_counts *counts);
