#include "sym/elf_image.h"

#include <unistd.h>
#include <zstd.h>

#include "arch/arch.h"
#include "base/table.h"
#include "base/text.h"
#include "sym/elf_check.h"

#define COMPRESSED_WITH_ZSTD 2
#define OLD_PACKED_PREFIX ".zdebug_"
#define ZLIB_RATIO_MAX 1032
#define SECTION_SIZE_MAX (UINT64_C(4) << 30)

/* Apart from each other and from 0, which DWARF uses for discarded code. */
static uint64_t made_up_address(size_t section_index)
{
	return (uint64_t)section_index << 32;
}

static const char *section_header(Elf *elf, Elf_Scn *section, GElf_Shdr *header)
{
	const char *name;
	size_t names;

	if (!gelf_getshdr(section, header) || elf_getshdrstrndx(elf, &names)) {
		*header = (GElf_Shdr){ 0 };
		return "";
	}
	name = elf_strptr(elf, names, header->sh_name);
	return name ? name : "";
}

struct cursor section_contents(Elf_Scn *section)
{
	const Elf_Data *data = section ? elf_rawdata(section, NULL) : NULL;

	return data && data->d_buf ? cursor_over(data->d_buf, data->d_size) : cursor_over(NULL, 0);
}

void section_replace(Elf_Scn *section, const void *bytes, size_t size)
{
	/* Which of the two libdw asks for depends on its version. */
	Elf_Data *raw = elf_rawdata(section, NULL);
	Elf_Data *views[] = { raw, elf_getdata(section, NULL) };

	for (size_t i = 0; i < COUNT_OF(views); i++) {
		if (views[i]) {
			views[i]->d_buf = (void *)bytes;
			views[i]->d_size = size;
		}
	}
}

void section_hide(Elf_Scn *section)
{
	GElf_Shdr header;

	if (!gelf_getshdr(section, &header))
		return;
	header.sh_type = SHT_NOBITS;
	gelf_update_shdr(section, &header);
}

Elf_Scn *elf_image_section(const struct elf_image *image, const char *name)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));) {
		const char *own = section_header(image->elf, section, &header);

		if (header.sh_type != SHT_NOBITS &&
		    (text_equal(own, name) || (starts_with(own, OLD_PACKED_PREFIX) && text_equal(own + 2, name + 1))))
			return section;
	}
	return NULL;
}

static void survey_section(struct elf_image *image, Elf_Scn *section, bool relocatable)
{
	GElf_Shdr header;
	const char *name = section_header(image->elf, section, &header);

	if (header.sh_type == SHT_NOTE && !image->build_id.hex[0]) {
		struct cursor notes = section_contents(section);

		build_id_from_notes(notes.next, notes.left, &image->build_id);
	}
	if (header.sh_flags & SHF_EXECINSTR && header.sh_size) {
		uint64_t address = relocatable ? made_up_address(elf_ndxscn(section)) : header.sh_addr;

		vec_push(&image->code, (struct code_section){ name, address, header.sh_size,
							      header.sh_type == SHT_NOBITS ? NULL : section });
	}
}

struct error *elf_image_open(const char *path, struct elf_image *image)
{
	uint64_t stored_size;
	int fd;

	*image = (struct elf_image){ .fd = -1 };
	return open_decompressed(path, &fd, &stored_size) ?: elf_image_adopt(path, fd, stored_size, image);
}

struct error *elf_image_adopt(const char *path, int fd, uint64_t stored_size, struct elf_image *image)
{
	struct error *error = elf_check(path, fd, stored_size);
	GElf_Ehdr header;

	*image = (struct elf_image){ .fd = fd };
	if (error)
		return error;
	elf_version(EV_CURRENT);
	image->elf = elf_begin(image->fd, ELF_C_READ_MMAP, NULL);
	if (!image->elf || !gelf_getehdr(image->elf, &header))
		return error_new("cannot read %s as an ELF file: %s", path,
				 image->elf ? "its header is corrupt" : elf_errmsg(-1));
	if (!elf_nextscn(image->elf, NULL))
		return error_new("%s has no sections", path);
	for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));)
		survey_section(image, section, header.e_type == ET_REL);
	return NULL;
}

/* libelf learnt zstd only in 0.189. */
static bool unpack_section(struct elf_image *image, Elf_Scn *section, GElf_Shdr *header)
{
	struct cursor packed;
	GElf_Chdr packing;
	void *bytes;

	if (!gelf_getchdr(section, &packing) || packing.ch_size > SECTION_SIZE_MAX)
		return false;
	if (packing.ch_type != COMPRESSED_WITH_ZSTD)
		return elf_compress(section, 0, 0) >= 0;
	packed = section_contents(section);
	cursor_bytes(&packed, gelf_fsize(image->elf, ELF_T_CHDR, 1, EV_CURRENT));
	bytes = malloc(packing.ch_size);
	if (!bytes)
		return false;
	vec_push(&image->copies, bytes);
	if (ZSTD_decompress(bytes, packing.ch_size, packed.next, packed.left) != packing.ch_size)
		return false;
	section_replace(section, bytes, packing.ch_size);
	header->sh_flags &= ~(uint64_t)SHF_COMPRESSED;
	return gelf_update_shdr(section, header);
}

/* The older kind has a magic word and then its size, which is not to be believed beyond what zlib can do. */
static bool unpack_old_section(Elf_Scn *section)
{
	struct cursor packed = section_contents(section);

	cursor_bytes(&packed, strlen("ZLIB"));
	return __builtin_bswap64(cursor_integer(&packed, 8)) <= MIN(packed.left * ZLIB_RATIO_MAX, SECTION_SIZE_MAX) &&
	       elf_compress_gnu(section, 0, 0) >= 0;
}

static bool is_needed(const char *name)
{
	static const char *const needed[] = {
		".debug_abbrev",   ".debug_addr",     ".debug_aranges",	 ".debug_info", ".debug_line",
		".debug_line_str", ".debug_ranges",   ".debug_rnglists", ".debug_str",	".debug_str_offsets",
		".debug_loc",	   ".debug_loclists", ".debug_types",
	};

	for (size_t i = 0; i < COUNT_OF(needed); i++)
		if (text_equal(name + starts_with(name, OLD_PACKED_PREFIX) + !!*name, needed[i] + 1))
			return true;
	return false;
}

/* 0 for the kinds that only the locations of variables use. */
static size_t relocation_size(unsigned int machine, uint64_t type)
{
	bool is_native = machine == arch.elf.machine;

	if (type == (is_native ? arch.elf.absolute64 : R_AARCH64_ABS64))
		return 8;
	return type == (is_native ? arch.elf.absolute32 : R_AARCH64_ABS32) ? 4 : 0;
}

static uint64_t symbol_value(Elf *elf, const GElf_Sym *symbol)
{
	GElf_Shdr header;
	bool is_code = gelf_getshdr(elf_getscn(elf, symbol->st_shndx), &header) && header.sh_flags & SHF_EXECINSTR;

	return symbol->st_value + (is_code ? made_up_address(symbol->st_shndx) : 0);
}

static bool relocate_section(struct elf_image *image, unsigned int machine, Elf_Scn *section, const GElf_Shdr *header)
{
	Elf_Data *relocations = elf_getdata(section, NULL);
	Elf_Data *symbols = elf_getdata(elf_getscn(image->elf, header->sh_link), NULL);
	Elf_Scn *target = elf_getscn(image->elf, header->sh_info);
	struct cursor original = section_contents(target);
	GElf_Rela relocation;
	uint8_t *bytes;

	if (!relocations || !symbols || !original.left || (machine != arch.elf.machine && machine != EM_AARCH64))
		return false;
	bytes = xmemdup(original.next, original.left);
	vec_push(&image->copies, bytes);
	section_replace(target, bytes, original.left);
	for (int i = 0; gelf_getrela(relocations, i, &relocation); i++) {
		size_t size = relocation_size(machine, GELF_R_TYPE(relocation.r_info));
		GElf_Sym symbol;
		uint64_t value;

		if (relocation.r_offset > original.left || size > original.left - relocation.r_offset ||
		    !gelf_getsym(symbols, (int)GELF_R_SYM(relocation.r_info), &symbol))
			return false;
		value = symbol_value(image->elf, &symbol) + (uint64_t)relocation.r_addend;
		memcpy(bytes + relocation.r_offset, &value, size);
	}
	return true;
}

static struct error *relocate(struct elf_image *image, unsigned int machine)
{
	cleanup(table_free) struct table done = { 0 };

	for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));) {
		GElf_Shdr header, target;
		const char *name;

		if (!gelf_getshdr(section, &header) || header.sh_type != SHT_RELA)
			continue;
		name = section_header(image->elf, elf_getscn(image->elf, header.sh_info), &target);
		if (!is_needed(name))
			continue;
		/* Each makes a copy of its target. */
		if (table_get(&done, header.sh_info) || !relocate_section(image, machine, section, &header))
			return error_new("cannot relocate %s", name);
		table_put(&done, header.sh_info, section);
	}
	return NULL;
}

/* libdw reads a string up to its NUL, wherever that is. */
static struct error *check_strings(const struct elf_image *image, const char *name)
{
	struct cursor strings = section_contents(elf_image_section(image, name));

	return strings.left && strings.next[strings.left - 1] ? error_new("%s is corrupt", name) : NULL;
}

struct error *elf_image_load_dwarf(struct elf_image *image)
{
	struct error *error;
	GElf_Ehdr file;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));) {
		GElf_Shdr header;
		const char *name = section_header(image->elf, section, &header);
		bool is_old = starts_with(name, ".zdebug");
		bool is_packed = is_old || (starts_with(name, ".debug_") && header.sh_flags & SHF_COMPRESSED);

		/* libdw would unpack all of these. */
		if (is_packed && !is_needed(name))
			section_hide(section);
		else if (is_packed && !(is_old ? unpack_old_section(section) : unpack_section(image, section, &header)))
			return error_new("cannot decompress %s", name);
	}
	error = gelf_getehdr(image->elf, &file) && file.e_type == ET_REL ? relocate(image, file.e_machine) : NULL;
	return error ?: check_strings(image, ".debug_str") ?: check_strings(image, ".debug_line_str");
}

void elf_image_close(struct elf_image *image)
{
	elf_end(take(image->elf));
	close_indirect(&image->fd);
	vec_each (copy, &image->copies)
		free(*copy);
	vec_free(&image->copies);
	vec_free(&image->code);
}
