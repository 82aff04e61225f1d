/* The kernel's symbol table, from the text of /proc/kallsyms or one symbol at a time. */
#pragma once

#include "base/buffer.h"
#include "base/vec.h"
#include "sym/place.h"

typedef vec(struct symbol) symbol_vec;

struct kallsyms_entry {
	uint64_t address;
	uint32_t name;	/* an offset in `names` */
	uint16_t owner; /* an index in `owners` */
	char type;
	uint8_t length; /* its lowest byte, which rules out most names in a search */
};

struct kallsyms {
	struct buffer names;
	vec(char *) owners;		    /* NULL for vmlinux, then what stands in brackets */
	vec(struct kallsyms_entry) entries; /* by address; none if addresses are hidden */
	uint64_t text_start, text_end;	    /* of vmlinux */
	/* By address; of aliases, the best known comes first. BPF programs are in neither. */
	symbol_vec functions, trampolines;
};

/* If the text hides its addresses, puts the numbers of the lines in their place and returns true. */
bool kallsyms_number_if_hidden(struct buffer *text);
/* Changes `text`. */
void kallsyms_parse(struct buffer *text, bool with_vmlinux, struct kallsyms *table);
/* In place of parsing: add each symbol to a zeroed table, then finish it. `owner` is NULL for vmlinux. */
void kallsyms_add(struct kallsyms *table, uint64_t address, char type, const char *name, size_t length,
		  const char *owner);
void kallsyms_finish(struct kallsyms *table);
/* `module` is NULL for vmlinux. 0 if there is no such symbol. */
uint64_t kallsyms_address(const struct kallsyms *table, const char *module, const char *name);
/* The name of the nearest entry at or below an address, unless that is code and lies below; or NULL. */
const char *kallsyms_nearest(const struct kallsyms *table, uint64_t address, uint64_t *offset);
void kallsyms_free(struct kallsyms *table);

/* The first of the sorted symbols that hold an address, or NULL. */
const struct symbol *symbol_holding(const symbol_vec *symbols, uint64_t address);
/* Compares at most `length` characters, and takes - and _ for the same. */
bool module_names_equal(const char *a, const char *b, size_t length);
