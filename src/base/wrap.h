/* Fits lines to a terminal, which would otherwise break them in the middle of a word. */
#pragma once

#include "base/buffer.h"

/* The columns that text takes. Colour codes take none. */
size_t text_columns(const char *text, size_t length);
/*
 * Breaks each line that was written since `start` at spaces outside double quotes, after a comma, colon or semicolon
 * if there is one near the end. Further lines start with `indent` spaces. Does nothing if `columns` is 0.
 */
void wrap_lines(struct buffer *out, size_t start, size_t columns, size_t indent);
/* The width of the terminal that `fd` leads to; 0 if it is none. */
unsigned int terminal_columns(int fd);
