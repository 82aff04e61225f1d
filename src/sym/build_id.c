#include "sym/build_id.h"

#include <elf.h>
#include <string.h>

#include "base/cursor.h"
#include "base/text.h"

bool build_id_set(struct build_id *id, const uint8_t *bytes, size_t size)
{
	if (!size || size > BUILD_ID_MAX)
		return false;
	hex_encode(id->hex, bytes, size);
	return true;
}

bool build_id_parse(struct build_id *id, const char *hex)
{
	size_t length = strspn(hex, "0123456789abcdef");

	if (hex[length] || length % 2 || length >= sizeof(id->hex))
		return false;
	memcpy(id->hex, hex, length + 1);
	return true;
}

bool build_id_from_notes(const void *notes, size_t size, struct build_id *id)
{
	struct cursor cursor = cursor_over(notes, size);

	while (cursor.left) {
		uint64_t name_size = cursor_integer(&cursor, 4);
		uint64_t id_size = cursor_integer(&cursor, 4);
		uint64_t type = cursor_integer(&cursor, 4);
		const char *name = cursor_bytes(&cursor, ROUND_UP(name_size, 4));
		const uint8_t *bytes = cursor_bytes(&cursor, ROUND_UP(id_size, 4));

		if (cursor.failed || type != NT_GNU_BUILD_ID)
			continue;
		if (name_size == sizeof(ELF_NOTE_GNU) && !memcmp(name, ELF_NOTE_GNU, name_size) &&
		    build_id_set(id, bytes, id_size))
			return true;
	}
	return false;
}
