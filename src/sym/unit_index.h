/* Which compilation unit describes an address. */
#pragma once

#include <elfutils/libdw.h>

#include "sym/elf_image.h"

/* Up to this size of .debug_info, visiting every unit costs little. */
#define SMALL_INFO_SIZE (16 << 20)

struct unit_range {
	uint64_t start, end;
	uint64_t unit; /* its offset in .debug_info */
};

struct unit_index {
	const struct elf_image *image;
	Dwarf *dwarf;
	vec(struct unit_range) ranges; /* by address */
	bool is_complete;
};

/* Reads only .debug_aranges. The units themselves are visited once an address turns out to be missing there. */
void unit_index_open(struct unit_index *index, const struct elf_image *image, Dwarf *dwarf);
/* NULL if there is none. Valid until the next call. */
const struct unit_range *unit_index_find(struct unit_index *index, uint64_t address);
void unit_index_free(struct unit_index *index);

/* Takes one unit, of .debug_info or .debug_aranges, and returns what follows its length. */
struct cursor section_take_unit(struct cursor *section, size_t *offset_size);
