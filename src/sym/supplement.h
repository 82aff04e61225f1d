/* The file to which dwz has moved the DWARF that several files share. */
#pragma once

#include <elfutils/libdw.h>

#include "sym/elf_image.h"

struct supplement {
	struct elf_image image;
	Dwarf *dwarf; /* NULL if there is none, or it was not found */
};

/*
 * Call it before libdw sees `owner`, which is at `path`. It hides the link from libdw, which would open whatever that
 * names, unchecked.
 */
void supplement_open(const char *path, const struct elf_image *owner, struct supplement *supplement);
/* Takes a zeroed one too. */
void supplement_close(struct supplement *supplement);
