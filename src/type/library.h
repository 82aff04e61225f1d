/* The types of one BTF object, converted on demand. */
#pragma once

#include "base/text.h"
#include "type/type.h"

struct btf;
struct type_library;

/* Takes ownership of `btf`. `base` is the library of the BTF that a module's extends, or NULL, and outlives this. */
struct type_library *type_library_new(struct btf *btf, struct type_library *base);
void type_library_free(struct type_library *library);
const struct btf *type_library_btf(const struct type_library *library);

/* Never NULL: what cannot be converted is void. A FUNC gives its prototype. */
const struct type *type_library_get(struct type_library *library, uint32_t id);
/* The id of a FUNC that this library itself defines, or 0. `*count`, if given, is how many have that name. */
uint32_t type_library_function(struct type_library *library, const char *name, unsigned int *count);
/* "struct sock", "enum pid_type", "u32": here or in the base, complete if possible. NULL if there is none. */
const struct type *type_library_find(struct type_library *library, const char *name);
/* The enum that has this constant, here or in the base, or NULL. */
const struct type *type_library_constant(struct type_library *library, const char *name, int64_t *value);

/* "unsigned long" for GCC's "long unsigned int", and so on. */
const char *integer_usual_name(const char *name);
