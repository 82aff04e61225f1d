#include "sym/split_unit.h"

#include <dwarf.h>
#include <unistd.h>

#include "base/text.h"
#include "sym/elf_image.h"

static const char *text_of(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr(die, name, &attribute));
}

bool unit_is_skeleton(Dwarf_Die *root)
{
	uint8_t type;

	return !dwarf_cu_info(root->cu, NULL, &type, NULL, NULL, NULL, NULL, NULL) && type == DW_UT_skeleton;
}

/* libdw would open it unchecked. One that is not there does no harm. */
static struct error *check_file(const char *path)
{
	cleanup(elf_image_close) struct elf_image image = { .fd = -1 };

	return access(path, F_OK) ? NULL : elf_image_open(path, &image) ?: elf_image_load_dwarf(&image);
}

static char *path_from(const char *folder, const char *name)
{
	return *name == '/' ? xstrdup(name) : xasprintf("%s/%s", folder, name);
}

const char *split_unit_follow(const char *path, Dwarf_Die *root, struct arena *arena)
{
	const char *name = text_of(root, DW_AT_dwo_name) ?: text_of(root, DW_AT_GNU_dwo_name) ?: "";
	cleanup_free char *real = NULL, *package = NULL, *beside = NULL, *build_folder = NULL, *built = NULL;
	struct error *error;
	Dwarf_Die whole;

	if (!unit_is_skeleton(root))
		return NULL;
	real = realpath(path, NULL) ?: xasprintf("./%s", path);
	package = xasprintf("%s.dwp", real);
	basename(real)[-1] = '\0';
	beside = path_from(real, name);
	build_folder = path_from(real, text_of(root, DW_AT_comp_dir) ?: ".");
	built = path_from(build_folder, name);
	error = check_file(package) ?: check_file(beside) ?: check_file(built);
	if (error)
		return error_to_text(error, arena);
	if (!dwarf_cu_info(root->cu, NULL, NULL, NULL, &whole, NULL, NULL, NULL) && whole.addr) {
		*root = whole;
		return NULL;
	}
	if (!access(package, F_OK))
		return arena_printf(arena, "its split DWARF is in %s, which needs elfutils 0.191 and the same build",
				    package);
	return arena_printf(arena, "its split DWARF is in %s, which is missing or from another build", built);
}
