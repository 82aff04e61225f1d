#include "base/escape.h"

#include "base/utf8.h"

enum dialect {
	BARE = 1,
	QUOTED = 2,
	JSON = 4,
};

/* Per byte, the dialects in which it cannot be copied as it is. */
static const uint8_t special[256] = {
	[0 ... 0x1f] = BARE | QUOTED | JSON,
	['"'] = QUOTED | JSON,
	['\\'] = QUOTED | JSON,
	[0x7f ... 0xff] = BARE | QUOTED | JSON,
};

/* Controls, line separators, the marks that reorder text on a terminal, spaces without width, and what XML forbids. */
static bool is_control(uint32_t point)
{
	static const uint16_t ranges[][2] = { { 0, 0x1f },	  { 0x7f, 0x9f },     { 0x61c, 0x61c },
					      { 0x200b, 0x200b }, { 0x200e, 0x200f }, { 0x2028, 0x202e },
					      { 0x2066, 0x2069 }, { 0xfeff, 0xfeff }, { 0xfffe, 0xffff } };

	for (size_t i = 0; i < COUNT_OF(ranges) && point >= ranges[i][0]; i++)
		if (point <= ranges[i][1])
			return true;
	return false;
}

/* Writes the character at `bytes`, which is special, and returns how many bytes it took. */
static size_t put_special(struct buffer *buffer, const uint8_t *bytes, size_t left, enum dialect dialect)
{
	uint32_t point;
	size_t length = utf8_decode(bytes, left, &point);

	if (!length) {
		put_format(buffer, dialect == JSON ? "\\\\x%02x" : "\\x%02x", *bytes);
		return 1;
	}
	if (point == '"' || point == '\\' || point == '\n' || point == '\t') {
		put_char(buffer, '\\');
		put_char(buffer, (char)(point == '\n' ? 'n' : point == '\t' ? 't' : point));
	} else if (!is_control(point)) {
		put_bytes(buffer, bytes, length);
	} else if (dialect == JSON) {
		put_format(buffer, "\\u%04x", point);
	} else {
		for (size_t i = 0; i < length; i++)
			put_format(buffer, "\\x%02x", bytes[i]);
	}
	return length;
}

static inline void put_in_dialect(struct buffer *buffer, const char *text, size_t length, enum dialect dialect)
{
	const uint8_t *next = (const uint8_t *)text, *end = next + length;

	while (next < end) {
		const uint8_t *plain = next;

		while (next < end && !(special[*next] & dialect))
			next++;
		put_bytes(buffer, plain, next - plain);
		if (next < end)
			next += put_special(buffer, next, end - next, dialect);
	}
}

void put_escaped(struct buffer *buffer, const char *text, size_t length)
{
	put_in_dialect(buffer, text, length, BARE);
}

void put_quoted(struct buffer *buffer, const char *text, size_t length)
{
	put_char(buffer, '"');
	put_in_dialect(buffer, text, length, QUOTED);
	put_char(buffer, '"');
}

void put_json_string(struct buffer *buffer, const char *text, size_t length)
{
	put_char(buffer, '"');
	put_in_dialect(buffer, text, length, JSON);
	put_char(buffer, '"');
}
