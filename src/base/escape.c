#include "base/escape.h"

size_t utf8_decode(const uint8_t *bytes, size_t left, uint32_t *point)
{
	static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	size_t length = __builtin_clz(~((uint32_t)bytes[0] << 24));

	*point = bytes[0] & (0x7f >> length);
	if (!length)
		return 1;
	if (length == 1 || length > 4 || length > left)
		return 0;
	for (size_t i = 1; i < length; i++) {
		if (!utf8_continues(bytes[i]))
			return 0;
		*point = *point << 6 | (bytes[i] & 0x3f);
	}
	return *point < smallest[length] || *point > 0x10ffff || (*point >= 0xd800 && *point < 0xe000) ? 0 : length;
}

/* wcwidth() would depend on the locale, which lbrtrace does not set. */
unsigned int utf8_width(uint32_t point)
{
	static const struct {
		uint32_t first, last;
		unsigned int width;
	} ranges[] = {
		{ 0x300, 0x36f, 0 },   { 0x1100, 0x115f, 2 },	{ 0x200b, 0x200d, 0 },	 { 0x2e80, 0xa4cf, 2 },
		{ 0xac00, 0xd7a3, 2 }, { 0xf900, 0xfaff, 2 },	{ 0xfe00, 0xfe0f, 0 },	 { 0xff01, 0xff60, 2 },
		{ 0xffe0, 0xffe6, 2 }, { 0x1f300, 0x1faff, 2 }, { 0x20000, 0x3fffd, 2 },
	};

	for (size_t i = 0; i < COUNT_OF(ranges) && point >= ranges[i].first; i++)
		if (point <= ranges[i].last)
			return ranges[i].width;
	return 1;
}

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
