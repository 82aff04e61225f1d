/*
 * A type is its label (kind, name, length of the name's tail, tag, flags), its size and style, and then
 * by kind: the label of a pointer's target; a count and an element; enumerators; members; a result and parameters.
 */
#include "type/codec.h"

#include "base/vec.h"
#include "type/value.h"

#define MAX_DEPTH 48
#define MAX_SIZE (1U << 24)
/* The work of printing one value, in scalars and characters of names. */
#define MAX_COST (1U << 24)

enum {
	FLAG_SIGNED = 1,
	FLAG_CHAR = 2,
	FLAG_CONST = 4,
	FLAG_VARIADIC = 8,
};

static void encode_label(struct buffer *out, const struct type *type)
{
	put_varint(out, type->kind);
	put_string(out, type->name ? type->name : "");
	put_varint(out, type->name_tail);
	put_string(out, type->tag);
	put_varint(out, type->is_signed * FLAG_SIGNED | type->is_char * FLAG_CHAR | type->is_const * FLAG_CONST |
				type->is_variadic * FLAG_VARIADIC);
}

static bool is_encoded(const struct type *owner, const struct member *member)
{
	return owner->kind == TYPE_FUNCTION || member_fits(owner, member);
}

static void encode_members(struct buffer *out, const struct type *type, const struct type_numbering *numbering)
{
	struct members members = type->size || type->kind == TYPE_FUNCTION ? type_members(type) : (struct members){ 0 };
	size_t count = 0;

	for (size_t i = 0; i < members.count; i++)
		count += is_encoded(type, &members.items[i]);
	put_varint(out, count);
	for (size_t i = 0; i < members.count; i++) {
		const struct member *member = &members.items[i];

		if (!is_encoded(type, member))
			continue;
		put_string(out, member->name);
		put_varint(out, member->bit_offset);
		put_varint(out, member->bit_size);
		type_encode_linked(out, member->type, numbering);
	}
}

/* Without a numbering it is the plain form. */
void type_encode_linked(struct buffer *out, const struct type *type, const struct type_numbering *numbering)
{
	encode_label(out, type);
	put_varint(out, type->size);
	put_varint(out, type->style);
	switch (type->kind) {
	case TYPE_POINTER:
		if (numbering)
			type_encode_linked(out, type->target, numbering);
		else
			encode_label(out, type->target);
		break;
	case TYPE_ARRAY:
		put_varint(out, type->count);
		type_encode_linked(out, type->target, numbering);
		break;
	case TYPE_ENUM:
		put_varint(out, type->count);
		for (uint32_t i = 0; i < type->count; i++) {
			put_string(out, type->enumerators[i].name);
			put_varint(out, (uint64_t)type->enumerators[i].value);
		}
		break;
	case TYPE_FUNCTION:
		type_encode_linked(out, type->target, numbering);
		encode_members(out, type, numbering);
		break;
	case TYPE_STRUCT:
	case TYPE_UNION:
		if (numbering)
			put_varint(out, numbering->number_of(numbering->context, type));
		else
			encode_members(out, type, NULL);
		break;
	default:
		break;
	}
}

void type_encode(struct buffer *out, const struct type *type)
{
	type_encode_linked(out, type, NULL);
}

struct decoder {
	struct cursor *cursor;
	struct arena *arena;
	const struct type_loader *loader; /* NULL for the plain form */
	unsigned int depth;
	uint64_t cost;
};

static const struct type *decode(struct decoder *decoder);

static uint32_t decode_at_most(struct decoder *decoder, uint64_t limit)
{
	return cursor_below(decoder->cursor, limit + 1);
}

static const char *decode_name(struct decoder *decoder)
{
	const char *name = arena_strdup(decoder->arena, cursor_string(decoder->cursor));

	decoder->cost += name ? strlen(name) : 0;
	return name;
}

static struct type *decode_label(struct decoder *decoder)
{
	struct type *type = arena_new(decoder->arena, struct type);
	uint32_t flags;

	type->kind = decode_at_most(decoder, TYPE_FUNCTION);
	type->name = arena_strdup(decoder->arena, cursor_string(decoder->cursor));
	if (!type->name)
		return NULL;
	type->name_tail = decode_at_most(decoder, strlen(type->name));
	type->tag = arena_strdup(decoder->arena, cursor_string(decoder->cursor));
	flags = decode_at_most(decoder, FLAG_VARIADIC * 2 - 1);
	type->is_signed = flags & FLAG_SIGNED;
	type->is_char = flags & FLAG_CHAR;
	type->is_const = flags & FLAG_CONST;
	type->is_variadic = flags & FLAG_VARIADIC;
	return type;
}

static bool decode_pointer(struct decoder *decoder, struct type *type)
{
	struct type *label = decoder->loader ? NULL : decode_label(decoder);

	/* Whoever follows a chain of pointers or arrays must find an end. */
	if (label && (label->kind == TYPE_POINTER || label->kind == TYPE_ARRAY))
		label->target = &type_void;
	type->target = decoder->loader ? decode(decoder) : label;
	return type->target && (type->size == 8 || type->size == 4);
}

static bool decode_array(struct decoder *decoder, struct type *type)
{
	uint64_t before = decoder->cost;

	type->count = decode_at_most(decoder, UINT32_MAX);
	type->target = decode(decoder);
	if (!type->target || (uint64_t)type->count * type->target->size != type->size)
		return false;
	decoder->cost += (decoder->cost - before) * printable_elements(type);
	return true;
}

static bool decode_enumerators(struct decoder *decoder, struct type *type)
{
	cleanup_vec vec(struct enumerator) items = { 0 };

	for (size_t left = cursor_count(decoder->cursor); left; left--) {
		const char *name = decode_name(decoder);

		if (!name || ++decoder->cost > MAX_COST)
			return false;
		vec_push(&items, (struct enumerator){ name, (int64_t)cursor_varint(decoder->cursor) });
	}
	type->count = items.count;
	type->enumerators = vec_keep(decoder->arena, &items);
	return type->size <= 8;
}

static bool decode_members(struct decoder *decoder, struct type *type)
{
	cleanup_vec vec(struct member) items = { 0 };

	for (size_t left = cursor_count(decoder->cursor); left; left--) {
		struct member member = { .name = decode_name(decoder) };

		member.bit_offset = decode_at_most(decoder, UINT32_MAX);
		member.bit_size = decode_at_most(decoder, 128);
		member.type = decode(decoder);
		if (!member.type || !is_encoded(type, &member))
			return false;
		vec_push(&items, member);
	}
	type->members = (struct members){ vec_keep(decoder->arena, &items), items.count };
	return true;
}

static bool decode_link(struct decoder *decoder, struct type *type)
{
	type->load_members = decoder->loader->load_members;
	type->origin = decoder->loader->origin;
	type->origin_id = decode_at_most(decoder, UINT32_MAX);
	return true;
}

static bool decode_contents(struct decoder *decoder, struct type *type)
{
	switch (type->kind) {
	case TYPE_INT:
	case TYPE_BOOL:
	case TYPE_FLOAT:
		return type->size && type->size <= 16;
	case TYPE_ENUM:
		return decode_enumerators(decoder, type);
	case TYPE_POINTER:
		return decode_pointer(decoder, type);
	case TYPE_ARRAY:
		return decode_array(decoder, type);
	case TYPE_STRUCT:
	case TYPE_UNION:
		return decoder->loader ? decode_link(decoder, type) : decode_members(decoder, type);
	case TYPE_FUNCTION:
		type->target = decode(decoder);
		return type->target && !type->size && decode_members(decoder, type);
	default:
		return !type->size;
	}
}

static const struct type *decode(struct decoder *decoder)
{
	struct type *type = decoder->depth < MAX_DEPTH ? decode_label(decoder) : NULL;
	bool valid;

	if (!type)
		return NULL;
	type->size = decode_at_most(decoder, MAX_SIZE);
	type->style = decode_at_most(decoder, type->kind == TYPE_INT ? NUMBER_REGISTER : NUMBER_PLAIN);
	decoder->depth++;
	valid = decode_contents(decoder, type);
	decoder->depth--;
	if (!valid || decoder->cursor->failed || ++decoder->cost > MAX_COST || (type->is_char && type->size != 1))
		return NULL;
	if (type->style == NUMBER_REGISTER)
		return type->size == type_register.size ? &type_register : NULL;
	return type;
}

const struct type *type_decode_linked(struct cursor *cursor, struct arena *arena, const struct type_loader *loader)
{
	const struct type *type = decode(&(struct decoder){ .cursor = cursor, .arena = arena, .loader = loader });

	cursor->failed |= !type;
	return type;
}

const struct type *type_decode(struct cursor *cursor, struct arena *arena)
{
	return type_decode_linked(cursor, arena, NULL);
}
