/* Text from the traced system, made safe to print. The result is valid UTF-8 and does not depend on the locale. */
#pragma once

#include "base/buffer.h"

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
