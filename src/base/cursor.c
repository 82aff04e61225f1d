#include "base/cursor.h"

#include <string.h>

static void fail(struct cursor *cursor)
{
	*cursor = (struct cursor){ .failed = true };
}

uint64_t cursor_integer(struct cursor *cursor, size_t size)
{
	const void *bytes = cursor_bytes(cursor, size);
	uint64_t value = 0;

	_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "records are read in place");
	if (bytes)
		memcpy(&value, bytes, MIN(size, sizeof(value)));
	return value;
}

uint64_t cursor_varint(struct cursor *cursor)
{
	uint64_t value = 0;

	for (unsigned int shift = 0; shift < 64; shift += 7) {
		const uint8_t *byte = cursor_bytes(cursor, 1);

		if (!byte)
			return 0;
		value |= (uint64_t)(*byte & 0x7f) << shift;
		if (*byte < 0x80)
			return value;
	}
	fail(cursor);
	return 0;
}

uint64_t cursor_below(struct cursor *cursor, uint64_t limit)
{
	uint64_t value = cursor_varint(cursor);

	cursor->failed |= value >= limit;
	return value < limit ? value : 0;
}

size_t cursor_count(struct cursor *cursor)
{
	uint64_t count = cursor_varint(cursor);

	if (count <= cursor->left)
		return count;
	fail(cursor);
	return 0;
}

const void *cursor_blob(struct cursor *cursor, size_t *size)
{
	*size = cursor_count(cursor);
	return cursor_bytes(cursor, *size);
}

const char *cursor_string(struct cursor *cursor)
{
	size_t size;
	const char *text = cursor_blob(cursor, &size);

	if (!size)
		return NULL;
	if (!text[size - 1])
		return text;
	fail(cursor);
	return NULL;
}

const char *cursor_text(struct cursor *cursor)
{
	return cursor_bytes(cursor, cursor->left ? strnlen((const char *)cursor->next, cursor->left) + 1 : 1);
}
