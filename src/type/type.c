/* Basic types, the types derived from others, and their C spelling. */
#include "type/type.h"

#include "base/escape.h"
#include "base/text.h"
#include "type/print.h"

const struct type type_void = { .kind = TYPE_VOID, .name = "void" };
const struct type type_char = { .kind = TYPE_INT, .name = "char", .size = 1, .is_signed = true, .is_char = true };
const struct type type_register = { .kind = TYPE_INT, .name = "unsigned long", .size = 8, .style = NUMBER_REGISTER };

struct members type_members(const struct type *type)
{
	if (type->load_members) {
		struct type *lazy = (struct type *)type;

		/* Cleared afterwards: a member such as `const struct self *` copies the type while it loads. */
		lazy->load_members(lazy);
		lazy->load_members = NULL;
	}
	return type->members;
}

bool type_find_member(const struct type *aggregate, const char *name, struct member *found)
{
	struct members members = type_members(aggregate);

	for (size_t i = 0; i < members.count; i++) {
		const struct member *member = &members.items[i];

		if (text_equal(member->name, name)) {
			*found = *member;
			return true;
		}
		if (!member->name && type_is_aggregate(member->type) && type_find_member(member->type, name, found)) {
			found->bit_offset += member->bit_offset;
			return true;
		}
	}
	return false;
}

const struct type *type_complete(const struct type *type)
{
	if (!type_is_aggregate(type) || type->size)
		return type;
	type_members(type);
	return type->target ? type->target : type;
}

const struct type *type_integer(uint32_t size, bool is_signed)
{
	static const struct type integers[2][4] = {
		{
			{ .kind = TYPE_INT, .name = "unsigned char", .size = 1 },
			{ .kind = TYPE_INT, .name = "unsigned short", .size = 2 },
			{ .kind = TYPE_INT, .name = "unsigned int", .size = 4 },
			{ .kind = TYPE_INT, .name = "unsigned long", .size = 8 },
		},
		{
			{ .kind = TYPE_INT, .name = "signed char", .size = 1, .is_signed = true },
			{ .kind = TYPE_INT, .name = "short", .size = 2, .is_signed = true },
			{ .kind = TYPE_INT, .name = "int", .size = 4, .is_signed = true },
			{ .kind = TYPE_INT, .name = "long", .size = 8, .is_signed = true },
		},
	};

	return &integers[is_signed][__builtin_ctz(size | 8)];
}

struct type *type_tagged(struct arena *arena, enum type_kind kind, const char *tag, uint32_t size)
{
	const char *keyword = kind == TYPE_UNION ? "union" : "struct";
	struct type type = { .kind = kind, .tag = tag, .size = size };

	type.name = arena_printf(arena, "%s %s", kind == TYPE_ENUM ? "enum" : keyword, tag ?: "{...}");
	return arena_memdup(arena, &type, sizeof(type));
}

static size_t head_length(const struct type *type)
{
	return strlen(type->name) - type->name_tail;
}

static const char *tail_of(const struct type *type)
{
	return type->name + head_length(type);
}

/* The part of a spelling that comes before an identifier; `spaced` if a word or a star is to follow. */
static void put_head(struct buffer *out, const struct type *type, bool spaced)
{
	size_t length = head_length(type);

	put_escaped(out, type->name, length);
	if (spaced && length && !strchr("* ", type->name[length - 1]))
		put_char(out, ' ');
}

/* Makes a type of `model`, spelled as `spelling`, where an identifier would go at `head`, and then `tail`. */
static const struct type *derive(struct arena *arena, struct type model, struct buffer *spelling, size_t head,
				 const char *tail)
{
	put_safe(spelling, tail);
	model.name = arena_strdup(arena, buffer_text(spelling));
	model.name_tail = spelling->size - head;
	return arena_memdup(arena, &model, sizeof(model));
}

const struct type *type_pointer_to(struct arena *arena, const struct type *target)
{
	cleanup_buffer struct buffer spelling = { 0 };
	const char *tail = tail_of(target);
	bool binds_tighter = *tail == '[' || *tail == '(';
	size_t head;

	put_head(&spelling, target, true);
	put_text(&spelling, binds_tighter ? "(*" : "*");
	head = spelling.size;
	if (binds_tighter)
		put_char(&spelling, ')');
	return derive(arena, (struct type){ .kind = TYPE_POINTER, .size = 8, .target = target }, &spelling, head, tail);
}

const struct type *type_array_of(struct arena *arena, const struct type *element, uint32_t count)
{
	cleanup_buffer struct buffer spelling = { 0 };
	struct type array = { .kind = TYPE_ARRAY, .target = element, .count = count, .is_const = element->is_const };
	size_t head;

	if (__builtin_mul_overflow(element->size, count, &array.size))
		array.size = array.count = 0;
	put_head(&spelling, element, false);
	head = spelling.size;
	put_char(&spelling, '[');
	if (count)
		put_unsigned(&spelling, count);
	put_char(&spelling, ']');
	return derive(arena, array, &spelling, head, tail_of(element));
}

static void put_variable(struct buffer *out, const struct type *type, const char *name)
{
	put_head(out, type, name && *name);
	if (name)
		put_safe(out, name);
	put_safe(out, tail_of(type));
}

static void put_parameters(struct buffer *out, const struct type *function, bool named)
{
	struct members parameters = type_members(function);

	put_char(out, '(');
	for (size_t i = 0; i < parameters.count; i++) {
		if (i)
			put_text(out, ", ");
		put_variable(out, parameters.items[i].type, named ? parameters.items[i].name : NULL);
	}
	if (function->is_variadic)
		put_text(out, parameters.count ? ", ..." : "...");
	else if (!parameters.count)
		put_text(out, "void");
	put_char(out, ')');
}

const struct type *type_function(struct arena *arena, const struct type *result, struct members parameters,
				 bool is_variadic)
{
	cleanup_buffer struct buffer spelling = { 0 };
	struct type function = {
		.kind = TYPE_FUNCTION, .target = result, .members = parameters, .is_variadic = is_variadic
	};
	size_t head;

	put_head(&spelling, result, true);
	head = spelling.size;
	put_parameters(&spelling, &function, false);
	return derive(arena, function, &spelling, head, tail_of(result));
}

const struct type *type_qualified(struct arena *arena, const struct type *type, const char *qualifier)
{
	cleanup_buffer struct buffer spelling = { 0 };
	struct type qualified = *type;

	/* Compilers qualify both an array and its elements. */
	if (type->kind == TYPE_ARRAY && type->name_tail &&
	    memmem(type->name, head_length(type), qualifier, strlen(qualifier)))
		return type;
	qualified.is_const |= text_equal(qualifier, "const");
	if (memchr(type->name, '*', head_length(type))) {
		put_head(&spelling, type, true);
		put_text(&spelling, qualifier);
	} else {
		put_text(&spelling, qualifier);
		put_char(&spelling, ' ');
		put_head(&spelling, type, false);
	}
	return derive(arena, qualified, &spelling, spelling.size, tail_of(type));
}

static enum number_style style_of_alias(const char *name, enum number_style inherited)
{
	static const char *const hex[] = {
		"__be16",	"__be32",      "__be64",     "__sum16",	  "__wsum",
		"blk_opf_t",	"dma_addr_t",  "fmode_t",    "gfp_t",	  "netdev_features_t",
		"phys_addr_t",	"pgprotval_t", "pmdval_t",   "pteval_t",  "__poll_t",
		"slab_flags_t", "uintptr_t",   "vm_fault_t", "vm_flags_t"
	};

	if (text_equal(name, "umode_t") || text_equal(name, "mode_t"))
		return NUMBER_OCTAL;
	for (size_t i = 0; i < COUNT_OF(hex); i++) {
		if (text_equal(name, hex[i]))
			return NUMBER_HEX;
	}
	return inherited;
}

const struct type *type_alias(struct arena *arena, const struct type *type, const char *name)
{
	struct type *alias = arena_memdup(arena, type, sizeof(*type));

	alias->name = name;
	alias->name_tail = 0;
	if (type->kind == TYPE_INT)
		alias->style = style_of_alias(name, type->style);
	return alias;
}

void type_put_declaration(struct buffer *out, const struct type *type, const char *name)
{
	if (type->kind != TYPE_FUNCTION || !type->target) {
		put_variable(out, type, name);
		return;
	}
	put_head(out, type->target, true);
	if (name)
		put_safe(out, name);
	put_parameters(out, type, true);
	put_safe(out, tail_of(type->target));
}
