/* Prints addresses of code by their symbols and lines, as text and as JSON. Names are escaped. */
#pragma once

#include "base/buffer.h"
#include "event/catalog.h"

/* The line that people look for: that of the function itself, around whatever was inlined into it. */
struct own_line {
	const char *file; /* NULL if unknown */
	uint32_t line;
	const char *inlined; /* the innermost function, if the code is not the function's own */
};

/* A symbol's name as its source has it. */
void put_name(struct buffer *out, const char *symbol);
/* Adds that name with its parameters, if it differs from the symbol's. */
void json_demangled(struct buffer *out, const char *symbol);

struct own_line place_own_line(const struct place *place);
/* The place of a return address, with the lines of the call before it. The start of a function keeps its own. */
struct place place_of_frame(struct catalog *catalog, uint64_t address);

/* "symbol+0x1f [module]", without an offset of 0; the address if there is no symbol; "?" for address 0. */
void place_put_symbol(struct buffer *out, const struct place *place);
/* "mm/mprotect.c:727", or nothing if the file is unknown. */
void place_put_line(struct buffer *out, const struct own_line *line, bool with_directory);
/* Both: "symbol+0x1f  mm/mprotect.c:727". */
void place_put_text(struct buffer *out, const struct place *place);
void place_put_json(struct buffer *out, const struct place *place);
/* The same, as a member of an object. */
void json_place(struct buffer *out, const char *key, const struct place *place);

/* "name+0x1f" without the module, or only "+0x1f" inside `here`, which may be NULL. */
void symbol_put_offset(struct buffer *out, const struct symbol *symbol, uint64_t address, const struct symbol *here);
/* As place_put_symbol(), but only "+0x1f" inside `here`. */
void place_put_target(struct buffer *out, const struct place *place, const struct symbol *here);
/* "name [module]". */
void symbol_put_name(struct buffer *out, const struct symbol *symbol);
