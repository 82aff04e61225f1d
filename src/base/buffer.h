/* Growable bytes, for text and for records. The number formats avoid printf, which dominates the cost of an event. */
#pragma once

#include <string.h>

#include "base/memory.h"

/* A zeroed buffer is empty. */
struct buffer {
	char *bytes;
	size_t size, room;
};

#define cleanup_buffer cleanup(buffer_free)

void buffer_grow(struct buffer *buffer, size_t extra);
void buffer_free(struct buffer *buffer);

/* Makes room for `extra` bytes and returns where they go. The caller adds what it wrote to `size`. */
static inline char *buffer_reserve(struct buffer *buffer, size_t extra)
{
	if (extra >= buffer->room - buffer->size)
		buffer_grow(buffer, extra);
	return buffer->bytes + buffer->size;
}

static inline void put_bytes(struct buffer *buffer, const void *bytes, size_t size)
{
	if (size)
		memcpy(buffer_reserve(buffer, size), bytes, size);
	buffer->size += size;
}

static inline void put_text(struct buffer *buffer, const char *text)
{
	put_bytes(buffer, text, strlen(text));
}

static inline void put_char(struct buffer *buffer, char character)
{
	*buffer_reserve(buffer, 1) = character;
	buffer->size++;
}

/* The contents as a C string, valid until the next change. */
static inline const char *buffer_text(struct buffer *buffer)
{
	*buffer_reserve(buffer, 1) = '\0';
	return buffer->bytes;
}

void put_repeated(struct buffer *buffer, char character, size_t count);
void put_unsigned(struct buffer *buffer, uint64_t value);
/* At least `width` digits, with leading zeros. */
void put_zero_padded(struct buffer *buffer, uint64_t value, unsigned int width);
void put_signed(struct buffer *buffer, int64_t value);
/* With "0x". */
void put_hex(struct buffer *buffer, uint64_t value);
/* Three significant digits and a unit: "850ns", "1.25ms", "12.0s". */
void put_duration(struct buffer *buffer, uint64_t nanoseconds);
void put_format(struct buffer *buffer, const char *format, ...) printf_like(2, 3);

/* The binary forms that a cursor reads back. */
void put_varint(struct buffer *buffer, uint64_t value);
void put_blob(struct buffer *buffer, const void *bytes, size_t size);
/* `text` may be NULL. */
void put_string(struct buffer *buffer, const char *text);
