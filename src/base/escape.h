/* Text from the traced system, made safe to print. The result is valid UTF-8 and does not depend on the locale. */
#pragma once

#include "base/buffer.h"
#include "base/memory.h"

/* For people: control characters, direction overrides and invalid UTF-8 become \n, \t or \xNN. */
void put_escaped(struct buffer *buffer, const char *text, size_t length);
/* The same between double quotes, with quotes and backslashes escaped as well. */
void put_quoted(struct buffer *buffer, const char *text, size_t length);
/* A JSON string with its quotes. A byte that is not valid UTF-8 reads back as the four characters \xNN. */
void put_json_string(struct buffer *buffer, const char *text, size_t length);

static inline void put_safe(struct buffer *buffer, const char *text)
{
	put_escaped(buffer, text, strlen(text));
}

static inline void put_json(struct buffer *buffer, const char *text)
{
	put_json_string(buffer, text, strlen(text));
}

/* UTF-8, whatever the locale. */

/* The length of the valid sequence at `bytes`, or 0. */
size_t utf8_decode(const uint8_t *bytes, size_t left, uint32_t *point);
/* The columns that a character takes on a terminal: 0, 1 or 2. */
unsigned int utf8_width(uint32_t point);

static inline bool utf8_continues(uint8_t byte)
{
	return (byte & 0xc0) == 0x80;
}
