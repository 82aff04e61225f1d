/*
 * The hash by which a linker names a build, as hex text. It tells whether a debug file belongs to a program. Notes are
 * read with bounds checks, so they may come from any file.
 */
#pragma once

#include "base/memory.h"

#define BUILD_ID_MAX 64

/* Empty if there is none. */
struct build_id {
	char hex[2 * BUILD_ID_MAX + 1];
};

/* Finds it among ELF notes. */
bool build_id_from_notes(const void *notes, size_t size, struct build_id *id);
/* False unless `hex` is empty, or whole bytes in lower-case digits. */
bool build_id_parse(struct build_id *id, const char *hex);
/* False if there are no bytes, or too many. */
bool build_id_set(struct build_id *id, const uint8_t *bytes, size_t size);
