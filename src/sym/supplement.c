#include "sym/supplement.h"

#include "base/text.h"

#define LINK_SECTION ".gnu_debugaltlink"

static void try_file(struct supplement *supplement, const char *path, const struct build_id *id)
{
	struct elf_image *image = &supplement->image;
	struct error *error;

	if (supplement->dwarf)
		return;
	error = elf_image_open(path, image) ?: elf_image_load_dwarf(image);
	if (!error && text_equal(image->build_id.hex, id->hex)) {
		section_hide(elf_image_section(image, LINK_SECTION));
		supplement->dwarf = dwarf_begin_elf(image->elf, DWARF_C_READ, NULL);
	}
	if (!supplement->dwarf)
		elf_image_close(image);
	error_free(error);
}

void supplement_open(const char *path, const struct elf_image *owner, struct supplement *supplement)
{
	Elf_Scn *section = elf_image_section(owner, LINK_SECTION);
	struct cursor link = section_contents(section);
	const char *name = cursor_text(&link);
	cleanup_free char *installed = NULL, *real = NULL, *beside = NULL;
	struct build_id id;

	section_hide(section);
	if (!name || !build_id_set(&id, link.next, link.left))
		return;
	installed = xasprintf("/usr/lib/debug/.build-id/%.2s/%s.debug", id.hex, id.hex + 2);
	real = realpath(path, NULL) ?: xstrdup(path);
	beside = xasprintf("%.*s%s", *name == '/' ? 0 : (int)(basename(real) - real), real, name);
	try_file(supplement, installed, &id);
	try_file(supplement, beside, &id);
}

void supplement_close(struct supplement *supplement)
{
	if (!supplement->dwarf)
		return;
	dwarf_end(supplement->dwarf);
	elf_image_close(&supplement->image);
}
