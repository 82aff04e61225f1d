#include "sym/elf_dynamic.h"

#include "arch/arch.h"
#include "base/text.h"

#define USDT_NOTE_TYPE 3

void elf_dynamic_texts(const struct elf_image *image, int64_t tag, string_vec *texts)
{
	Elf_Scn *section = elf_image_section(image, ".dynamic");
	Elf_Data *entries = elf_getdata(section, NULL);
	GElf_Shdr header;
	GElf_Dyn entry;

	for (int i = 0; gelf_getshdr(section, &header) && gelf_getdyn(entries, i, &entry); i++) {
		const char *text = entry.d_tag == tag ? elf_strptr(image->elf, header.sh_link, entry.d_un.d_val) : NULL;

		if (text)
			vec_push(texts, text);
	}
}

bool elf_exports(const struct elf_image *image, const char *symbol)
{
	Elf_Scn *table = elf_image_section(image, ".dynsym");
	Elf_Data *symbols = elf_getdata(table, NULL);
	GElf_Shdr header;
	GElf_Sym each;

	for (int i = 0; gelf_getshdr(table, &header) && gelf_getsym(symbols, i, &each); i++)
		if (each.st_shndx != SHN_UNDEF &&
		    text_equal(elf_strptr(image->elf, header.sh_link, each.st_name), symbol))
			return true;
	return false;
}

uint64_t elf_data_slot(const struct elf_image *image, const char *symbol)
{
	Elf_Scn *table = elf_image_section(image, ".dynsym");
	Elf_Data *relocations = elf_getdata(elf_image_section(image, ".rela.dyn"), NULL),
		 *symbols = elf_getdata(table, NULL);
	GElf_Rela relocation;
	GElf_Shdr header;
	GElf_Sym named;

	for (int i = 0; gelf_getshdr(table, &header) && gelf_getrela(relocations, i, &relocation); i++)
		if (GELF_R_TYPE(relocation.r_info) == arch.elf.data_slot &&
		    gelf_getsym(symbols, (int)GELF_R_SYM(relocation.r_info), &named) &&
		    text_equal(elf_strptr(image->elf, header.sh_link, named.st_name), symbol))
			return relocation.r_offset;
	return 0;
}

static uint64_t file_offset(const struct elf_image *image, uint64_t address)
{
	GElf_Phdr header;

	for (int i = 0; gelf_getphdr(image->elf, i, &header); i++)
		if (header.p_type == PT_LOAD && address - header.p_vaddr < header.p_filesz)
			return address - header.p_vaddr + header.p_offset;
	return 0;
}

static void add_note(const struct elf_image *image, struct cursor body, usdt_note_vec *notes)
{
	uint64_t address = cursor_integer(&body, 8), base = cursor_integer(&body, 8),
		 semaphore = cursor_integer(&body, 8);
	struct usdt_note note = { .provider = cursor_text(&body) };
	GElf_Shdr header;
	/* A prelinker moves the code and this section, but leaves the notes. */
	uint64_t shift =
		base && gelf_getshdr(elf_image_section(image, ".stapsdt.base"), &header) ? header.sh_addr - base : 0;

	note.name = cursor_text(&body);
	note.arguments = cursor_text(&body);
	note.address = address + shift;
	note.semaphore = semaphore ? file_offset(image, semaphore + shift) : 0;
	if (note.provider && note.name && note.arguments)
		vec_push(notes, note);
}

void elf_usdt_notes(const struct elf_image *image, usdt_note_vec *notes)
{
	Elf_Data *data = elf_getdata(elf_image_section(image, ".note.stapsdt"), NULL);
	size_t name, body;
	GElf_Nhdr header;

	for (size_t next = 0; data && (next = gelf_getnote(data, next, &header, &name, &body));)
		if (header.n_type == USDT_NOTE_TYPE)
			add_note(image, cursor_over((const char *)data->d_buf + body, header.n_descsz), notes);
}
