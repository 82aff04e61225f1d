/* Appends members to the JSON object that is open at a buffer's end, with commas as needed. Keys are literals. */
#pragma once

#include "base/escape.h"

/* Writes a comma unless this is the first item of its object or array. */
static inline void json_separate(struct buffer *out)
{
	char last = out->bytes[out->size - 1];

	if (last != '{' && last != '[')
		put_char(out, ',');
}

static inline void json_key(struct buffer *out, const char *key)
{
	json_separate(out);
	put_char(out, '"');
	put_text(out, key);
	put_text(out, "\":");
}

/* Starts an object or array, as a member or, if `key` is NULL, as an item. */
static inline void json_open(struct buffer *out, const char *key, char bracket)
{
	if (key)
		json_key(out, key);
	else
		json_separate(out);
	put_char(out, bracket);
}

/* A key that came from the traced system or the user. */
static inline void json_foreign_key(struct buffer *out, const char *key)
{
	json_separate(out);
	put_json(out, key);
	put_char(out, ':');
}

static inline void json_number(struct buffer *out, const char *key, uint64_t value)
{
	json_key(out, key);
	put_unsigned(out, value);
}

static inline void json_address(struct buffer *out, const char *key, uint64_t address)
{
	json_key(out, key);
	put_char(out, '"');
	put_hex(out, address);
	put_char(out, '"');
}

/* Leaves the key out if `text` is NULL. */
static inline void json_string(struct buffer *out, const char *key, const char *text)
{
	if (!text)
		return;
	json_key(out, key);
	put_json(out, text);
}

/* Starts a line's object. */
static inline void json_begin(struct buffer *out, const char *type)
{
	put_text(out, "{\"type\":\"");
	put_text(out, type);
	put_char(out, '"');
}

static inline void json_end(struct buffer *out)
{
	put_text(out, "}\n");
}

static inline void json_bool(struct buffer *out, const char *key, bool flag)
{
	json_key(out, key);
	put_text(out, flag ? "true" : "false");
}

/* These two leave the key out for false and 0. */
static inline void json_flag(struct buffer *out, const char *key, bool flag)
{
	if (flag)
		json_bool(out, key, true);
}

static inline void json_nonzero(struct buffer *out, const char *key, uint64_t value)
{
	if (value)
		json_number(out, key, value);
}
