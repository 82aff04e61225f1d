/* The functions that the symbol tables of a program or library name. */
#pragma once

#include "sym/elf_image.h"
#include "sym/kallsyms.h"

enum symbol_trait {
	TRAIT_IFUNC = 1,       /* the code only chooses the implementation, once, when the program is loaded */
	TRAIT_STUB = 2,	       /* an entry of the PLT, such as puts@plt */
	TRAIT_OLD_VERSION = 4, /* only programs linked against an older library use this name for it */
	TRAIT_LOCAL = 8,
};

struct elf_symbols {
	symbol_vec functions; /* by address; aliases have one size, and the best known comes first */
	uint8_t *traits;      /* of each function */
	bool is_partial;      /* the names add up to more than a sound file can hold, and the rest were left out */
	struct arena arena;
};

/*
 * Reads .symtab, .dynsym and the PLT of `image`, and the .symtab of `debug`, which may be NULL. Each symbol starts
 * `base` above its address in the file and points to `module`. Names lack their @VERSION; they outlive the images.
 */
void elf_symbols_read(const struct elf_image *image, const struct elf_image *debug, uint64_t base, const char *module,
		      struct elf_symbols *symbols);
void elf_symbols_free(struct elf_symbols *symbols);
