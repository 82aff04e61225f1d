/* What `lbrtrace lbr` prints. */
#pragma once

#include "cli/output.h"
#include "source/lbr/reader.h"

struct lbr_show {
	struct buffer *out;
	enum output_format format;
	const struct lbr_hold *hold;
	enum lbr_kind kind;
};

/* What is captured, and which part of the filter costs ring depth. */
void lbr_show_setting(const struct lbr_show *show, uint32_t depth);
void lbr_show_state(const struct lbr_show *show, const struct lbr_reading *reading);
void lbr_show_ring(const struct lbr_show *show, const struct lbr_reading *reading);
