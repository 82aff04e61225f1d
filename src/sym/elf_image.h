/* An ELF file, mapped, with its debug sections made ready for libdw. */
#pragma once

#include <gelf.h>

#include "base/cursor.h"
#include "base/error.h"
#include "base/vec.h"
#include "sym/build_id.h"

/* In a relocatable file, which has no addresses of its own, `address` is made up. */
struct code_section {
	const char *name;
	uint64_t address, size;
	Elf_Scn *section; /* NULL if the file lacks its bytes, as a debug file does */
};

typedef vec(struct code_section) code_section_vec;

struct elf_image {
	Elf *elf;
	int fd;
	struct build_id build_id;
	code_section_vec code;
	vec(void *) copies; /* of sections that were unpacked or relocated */
};

/* Reads only headers and notes, and checks what they claim. Close the image even if this fails. */
must_check struct error *elf_image_open(const char *path, struct elf_image *image);
/* The same for what open_decompressed() gave. The image owns `fd`. */
must_check struct error *elf_image_adopt(const char *path, int fd, uint64_t stored_size, struct elf_image *image);
/* Unpacks and relocates the debug sections that lines and types need, and hides the others from libdw. */
must_check struct error *elf_image_load_dwarf(struct elf_image *image);
/* NULL if it is missing or has no contents. */
Elf_Scn *elf_image_section(const struct elf_image *image, const char *name);
/* Empty if `section` is NULL. */
struct cursor section_contents(Elf_Scn *section);
/* Changes what libelf, and so libdw, takes for the contents of a section. */
void section_replace(Elf_Scn *section, const void *bytes, size_t size);
/* Makes it seem to have none. `section` may be NULL. */
void section_hide(Elf_Scn *section);
void elf_image_close(struct elf_image *image);
