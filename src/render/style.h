/* How text output looks: colours, the size of the terminal, and the view of paths. A zeroed style is plain. */
#pragma once

#include "base/buffer.h"
#include "base/wrap.h"

/* Where text starts after a label such as "  why". */
#define DETAIL_COLUMN 8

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

/* The text must be safe to print. */
static inline void put_inked(struct buffer *out, const struct style *style, enum ink ink, const char *text)
{
	put_ink(out, style, ink);
	put_text(out, text);
	put_ink(out, style, INK_PLAIN);
}

/* On a terminal, breaks the lines written since `start` between words. */
static inline void wrap_to_terminal(struct buffer *out, const struct style *style, size_t start, size_t indent)
{
	if (style->columns)
		wrap_lines(out, start, style->columns, indent);
}
