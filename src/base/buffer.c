#include "base/buffer.h"

void buffer_grow(struct buffer *buffer, size_t extra)
{
	buffer->room = MAX(buffer->room * 2, buffer->size + extra + 256);
	buffer->bytes = xrealloc(buffer->bytes, buffer->room);
}

void buffer_free(struct buffer *buffer)
{
	free(buffer->bytes);
	*buffer = (struct buffer){ 0 };
}

void put_repeated(struct buffer *buffer, char character, size_t count)
{
	memset(buffer_reserve(buffer, count), character, count);
	buffer->size += count;
}

static unsigned int decimal_digits(uint64_t value)
{
	static const uint64_t powers[] = { 1,
					   10,
					   100,
					   1000,
					   10000,
					   100000,
					   1000000,
					   10000000,
					   100000000,
					   1000000000,
					   10000000000,
					   100000000000,
					   1000000000000,
					   10000000000000,
					   100000000000000,
					   1000000000000000,
					   10000000000000000,
					   100000000000000000,
					   1000000000000000000,
					   10000000000000000000U };
	/* 1233 / 4096 is just above log10(2). */
	unsigned int estimate = (64 - __builtin_clzll(value | 1)) * 1233 >> 12;

	return estimate + ((value | 1) >= powers[estimate]);
}

void put_zero_padded(struct buffer *buffer, uint64_t value, unsigned int width)
{
	unsigned int digits = MAX(decimal_digits(value), width);
	char *start = buffer_reserve(buffer, digits);

	for (char *digit = start + digits; digit > start; value /= 10)
		*--digit = (char)('0' + value % 10);
	buffer->size += digits;
}

void put_unsigned(struct buffer *buffer, uint64_t value)
{
	put_zero_padded(buffer, value, 1);
}

void put_signed(struct buffer *buffer, int64_t value)
{
	if (value < 0)
		put_char(buffer, '-');
	put_unsigned(buffer, value < 0 ? -(uint64_t)value : (uint64_t)value);
}

void put_hex(struct buffer *buffer, uint64_t value)
{
	unsigned int digits = (67 - __builtin_clzll(value | 1)) / 4;
	char *start = buffer_reserve(buffer, digits + 2);

	*start++ = '0';
	*start++ = 'x';
	for (char *digit = start + digits; digit > start; value >>= 4)
		*--digit = "0123456789abcdef"[value & 15];
	buffer->size += digits + 2;
}

void put_duration(struct buffer *buffer, uint64_t nanoseconds)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	uint64_t scale = 1, whole;
	size_t unit = 0;

	for (; unit + 1 < COUNT_OF(units) && nanoseconds / scale >= 1000; unit++)
		scale *= 1000;
	whole = nanoseconds / scale;
	put_unsigned(buffer, whole);
	if (unit && whole < 100) {
		put_char(buffer, '.');
		put_zero_padded(buffer, nanoseconds % scale / (scale / (whole < 10 ? 100 : 10)), whole < 10 ? 2 : 1);
	}
	put_text(buffer, units[unit]);
}

void put_format(struct buffer *buffer, const char *format, ...)
{
	cleanup_free char *text = xformatted(format);

	put_text(buffer, text);
}

void put_varint(struct buffer *buffer, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		put_char(buffer, (char)(value | 0x80));
	put_char(buffer, (char)value);
}

void put_blob(struct buffer *buffer, const void *bytes, size_t size)
{
	put_varint(buffer, size);
	put_bytes(buffer, bytes, size);
}

void put_string(struct buffer *buffer, const char *text)
{
	put_blob(buffer, text, text ? strlen(text) + 1 : 0);
}
