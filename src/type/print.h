/* Values, printed by their type. */
#pragma once

#include "base/buffer.h"
#include "type/type.h"

/* Writes "symbol" or "symbol+0x10" for an address of code. Writes nothing and returns false if it has no name. */
struct code_namer {
	bool (*put_name)(void *context, struct buffer *out, uint64_t address);
	void *context;
};

/* Reads an integer, enum, bool or pointer, extended to 64 bits by its signedness. */
uint64_t value_integer(const struct type *type, const void *bytes);

/* Whether people read a number of this type and name (which may be NULL) in hex: flags, masks, addresses. */
bool value_prefers_hex(const struct type *type, const char *name);

/* `bytes` holds type->size bytes at any alignment. `namer` may be NULL. */
void value_put_text(struct buffer *out, const struct type *type, const void *bytes, bool hex,
		    const struct code_namer *namer);
/* Pointers are hex strings, integers and enums numbers, structs and unions objects, char arrays strings. */
void value_put_json(struct buffer *out, const struct type *type, const void *bytes);
/* Writes the constant that an enum holds or the function that a pointer points to; false if there is none. */
bool value_put_name(struct buffer *out, const struct type *type, const void *bytes, const struct code_namer *namer);

/* As C declares it: "int vfs_fsync(struct file *file, int datasync)", "char comm[16]". */
void type_put_declaration(struct buffer *out, const struct type *type, const char *name);
