/* How text output looks. */
#pragma once

#include "base/buffer.h"

enum ink {
	INK_PLAIN,
	INK_NAME,
	INK_FAINT,
	INK_GOOD,
	INK_BAD,
	INK_SOURCE,
	INK_NOTE,
};

enum path_view {
	VIEW_BRANCHES,
	VIEW_SOURCE,
	VIEW_ASM,
};

struct style {
	bool colour;
	unsigned int columns, lines; /* of the terminal; 0 elsewhere */
	enum path_view view;
	bool intel_syntax;
};

/* Switches to an ink, which lasts until the next; INK_PLAIN ends it. */
static inline void put_ink(struct buffer *out, const struct style *style, enum ink ink)
{
	static const char *const codes[] = { "\033[0m",	 "\033[1m",  "\033[2m", "\033[32m",
					     "\033[31m", "\033[36m", "\033[33m" };

	if (style->colour)
		put_text(out, codes[ink]);
}
