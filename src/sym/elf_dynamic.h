/* What an ELF file tells the loader, and tracers through its notes of USDT probes. Texts point into the file. */
#pragma once

#include "sym/elf_image.h"

struct usdt_note {
	const char *provider, *name, *arguments;
	uint64_t address;
	uint64_t semaphore; /* its offset in the file, or 0 */
};

typedef vec(struct usdt_note) usdt_note_vec;

/* Appends the texts of the dynamic entries with a tag such as DT_NEEDED. */
void elf_dynamic_texts(const struct elf_image *image, int64_t tag, string_vec *texts);
bool elf_exports(const struct elf_image *image, const char *symbol);
/* The address of the slot that the loader fills with a symbol's address before the program starts, or 0. */
uint64_t elf_data_slot(const struct elf_image *image, const char *symbol);
void elf_usdt_notes(const struct elf_image *image, usdt_note_vec *notes);
