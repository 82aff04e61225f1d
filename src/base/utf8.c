#include "base/utf8.h"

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
