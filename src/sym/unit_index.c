#include "sym/unit_index.h"

#include "base/search.h"

struct cursor section_take_unit(struct cursor *section, size_t *offset_size)
{
	uint64_t length = cursor_integer(section, 4);
	const void *bytes;

	*offset_size = length == UINT32_MAX ? 8 : 4;
	if (*offset_size == 8)
		length = cursor_integer(section, 8);
	bytes = cursor_bytes(section, length);
	return cursor_over(bytes, bytes ? length : 0);
}

static size_t section_size(const struct unit_index *index, const char *name)
{
	return section_contents(elf_image_section(index->image, name)).left;
}

static void add_range(struct unit_index *index, uint64_t start, uint64_t end, uint64_t unit)
{
	if (start && start < end)
		vec_push(&index->ranges, (struct unit_range){ start, end, unit });
}

static int compare_ranges(const void *left, const void *right)
{
	const struct unit_range *a = left, *b = right;

	return ORDER(a->start, b->start) ?: ORDER(a->end, b->end);
}

/* dwarf_getaranges() would read the header of every unit, a page each, from all over the file. */
static void read_range_table(struct unit_index *index)
{
	struct cursor section = section_contents(elf_image_section(index->image, ".debug_aranges"));

	while (section.left) {
		const uint8_t *start = section.next;
		size_t offset_size, address_size, header_size;
		struct cursor set = section_take_unit(&section, &offset_size);
		uint64_t version = cursor_integer(&set, 2);
		uint64_t unit = cursor_integer(&set, offset_size);

		address_size = cursor_integer(&set, 1);
		if (cursor_integer(&set, 1) || set.failed || version != 2 || (address_size != 4 && address_size != 8))
			continue;
		header_size = (size_t)(set.next - start);
		cursor_bytes(&set, ROUND_UP(header_size, 2 * address_size) - header_size);
		while (set.left >= 2 * address_size) {
			uint64_t address = cursor_integer(&set, address_size);

			add_range(index, address, address + cursor_integer(&set, address_size), unit);
		}
	}
	vec_sort(&index->ranges, compare_ranges);
}

/* Clang writes no table of ranges, so it may be missing or list only the assembly code. */
static bool range_table_suffices(const struct unit_index *index)
{
	uint64_t listed = 0, code = 0;

	vec_each (range, &index->ranges)
		listed += range->end - range->start;
	vec_each (section, &index->image->code)
		code += section->size;
	return section_size(index, ".debug_info") > SMALL_INFO_SIZE && listed > code / 2;
}

static void read_ranges_of_units(struct unit_index *index)
{
	/* Damaged units can all point to one long list. A sound range has at least two bytes to itself. */
	size_t most = (section_size(index, ".debug_info") + section_size(index, ".debug_ranges") +
		       section_size(index, ".debug_rnglists")) /
		      2;
	size_t visited = 0;
	Dwarf_Addr base, start, end;
	Dwarf_Die root;

	for (Dwarf_CU *unit = NULL; !dwarf_get_units(index->dwarf, unit, &unit, NULL, NULL, &root, NULL);) {
		uint64_t offset = dwarf_dieoffset(&root) - dwarf_cuoffset(&root);

		for (ptrdiff_t next = 0;
		     visited++ < most && (next = dwarf_ranges(&root, next, &base, &start, &end)) > 0;)
			add_range(index, start, end, offset);
	}
	vec_sort(&index->ranges, compare_ranges);
	index->is_complete = true;
}

static const struct unit_range *range_at(const struct unit_index *index, uint64_t address)
{
	size_t low = count_leading(i, index->ranges.count, index->ranges.items[i].start <= address);

	return low && address < index->ranges.items[low - 1].end ? &index->ranges.items[low - 1] : NULL;
}

const struct unit_range *unit_index_find(struct unit_index *index, uint64_t address)
{
	const struct unit_range *range = range_at(index, address);

	if (!range && !index->is_complete) {
		read_ranges_of_units(index);
		range = range_at(index, address);
	}
	return range;
}

void unit_index_open(struct unit_index *index, const struct elf_image *image, Dwarf *dwarf)
{
	*index = (struct unit_index){ .image = image, .dwarf = dwarf };
	read_range_table(index);
	index->is_complete = range_table_suffices(index);
}

void unit_index_free(struct unit_index *index)
{
	vec_free(&index->ranges);
}
