/*
 * C types, whatever described them. Typedefs and qualifiers are resolved and survive in `name` and the flags.
 * Types are immutable once made, and belong to whatever made them.
 */
#pragma once

#include "base/memory.h"

enum type_kind {
	TYPE_VOID,
	TYPE_INT,
	TYPE_BOOL,
	TYPE_ENUM,
	TYPE_FLOAT,
	TYPE_POINTER,
	TYPE_ARRAY,
	TYPE_STRUCT,
	TYPE_UNION,
	TYPE_FUNCTION,
};

/* How an integer reads best, as its typedef tells. */
enum number_style {
	NUMBER_PLAIN,
	NUMBER_HEX,
	NUMBER_OCTAL,
	NUMBER_REGISTER, /* only type_register */
};

/* A member of a struct or union, or a parameter. */
struct member {
	const char *name; /* NULL if anonymous */
	const struct type *type;
	uint32_t bit_offset;
	uint32_t bit_size; /* 0 unless it is a bit-field */
};

struct members {
	const struct member *items;
	size_t count;
};

struct enumerator {
	const char *name;
	int64_t value;
};

struct type {
	enum type_kind kind;
	const char *name; /* as C spells it: "size_t", "struct sock", "const char *" */
	const char *tag;  /* of a struct, union or enum, through typedefs: "sock"; else NULL */
	uint32_t size;	  /* 0 for void, functions and incomplete types */
	uint32_t count;	  /* elements of an array, or enumerators */
	bool is_signed;
	bool is_char; /* plain char, as opposed to u8 and s8 */
	bool is_const;
	bool is_variadic;
	const struct type *target; /* what a pointer points to, an array holds or a function returns */
	const struct enumerator *enumerators;
	enum number_style style;
	uint32_t name_tail; /* how much of `name` follows a declared identifier: 4 in "char[16]" */

	/* Private to type_members(): following every member at once would convert the whole kernel. */
	struct members members;
	void (*load_members)(struct type *type);
	void *origin;
	uint32_t origin_id;
};

/* The members of a struct or union, or the parameters of a function. */
struct members type_members(const struct type *type);
/* Finds a member, through anonymous ones too, and gives its offset from the start of `aggregate`. */
bool type_find_member(const struct type *aggregate, const char *name, struct member *found);
/* A forward declaration has its definition's members, but no size. This gives the definition, or else `type`. */
const struct type *type_complete(const struct type *type);

extern const struct type type_void;
extern const struct type type_char;
/* A register of unknown meaning: 64 bits, shown in hex like a pointer. */
extern const struct type type_register;
/* `size` is 1, 2, 4 or 8. */
const struct type *type_integer(uint32_t size, bool is_signed);
/* A struct, union or enum, for the caller to fill in. `tag` may be NULL, and is not copied. */
struct type *type_tagged(struct arena *arena, enum type_kind kind, const char *tag, uint32_t size);
const struct type *type_pointer_to(struct arena *arena, const struct type *target);
const struct type *type_array_of(struct arena *arena, const struct type *element, uint32_t count);
/* `name` and `parameters` are not copied. */
const struct type *type_alias(struct arena *arena, const struct type *type, const char *name);
const struct type *type_function(struct arena *arena, const struct type *result, struct members parameters,
				 bool is_variadic);
/* `qualifier` is "const" or "volatile". */
const struct type *type_qualified(struct arena *arena, const struct type *type, const char *qualifier);

static inline bool type_is_integer(const struct type *type)
{
	return type->kind == TYPE_INT || type->kind == TYPE_BOOL || type->kind == TYPE_ENUM;
}

static inline bool type_is_aggregate(const struct type *type)
{
	return type->kind == TYPE_STRUCT || type->kind == TYPE_UNION;
}

static inline bool type_is_string(const struct type *type)
{
	return type->kind == TYPE_ARRAY && type->target->is_char;
}
