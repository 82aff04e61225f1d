/* Values as JSON. Nothing is cut. */
#include "base/escape.h"
#include "base/table.h"
#include "type/print.h"
#include "type/value.h"

struct object {
	struct buffer *out;
	struct table keys;
	size_t count;
};

/* A member without a name, or with a name that is taken, gets its position in the key: "#2", "len#3". */
static void put_key(struct object *object, const char *name)
{
	struct buffer *out = object->out;
	uint64_t hash = hash_string(name);

	put_json(out, name);
	if (!*name || table_get(&object->keys, hash)) {
		out->bytes[out->size - 1] = '#';
		put_unsigned(out, object->count);
		put_char(out, '"');
	}
	table_put(&object->keys, hash, object);
	put_char(out, ':');
}

static void put_member(void *context, const struct member *member, const void *bytes)
{
	struct object *object = context;

	if (object->count)
		put_char(object->out, ',');
	put_key(object, member->name ? member->name : "");
	value_put_json(object->out, member->type, bytes);
	object->count++;
}

static void put_object(struct buffer *out, const struct type *type, const void *bytes)
{
	struct object object = { .out = out };

	put_char(out, '{');
	value_each_member(type, bytes, put_member, &object);
	put_char(out, '}');
	table_free(&object.keys);
}

static void put_array(struct buffer *out, const struct type *type, const char *bytes)
{
	uint32_t count = printable_elements(type);

	if (type_is_string(type)) {
		put_json_string(out, count ? bytes : "", count ? strnlen(bytes, count) : 0);
		return;
	}
	put_char(out, '[');
	for (size_t i = 0; i < count; i++) {
		if (i)
			put_char(out, ',');
		value_put_json(out, type->target, bytes + i * type->target->size);
	}
	put_char(out, ']');
}

void value_put_json(struct buffer *out, const struct type *type, const void *bytes)
{
	switch (type->style == NUMBER_REGISTER ? TYPE_POINTER : type->kind) {
	case TYPE_INT:
	case TYPE_ENUM:
		value_put_decimal(out, type, bytes);
		break;
	case TYPE_BOOL:
		put_text(out, value_integer(type, bytes) ? "true" : "false");
		break;
	case TYPE_POINTER:
		put_char(out, '"');
		put_hex(out, value_integer(type, bytes));
		put_char(out, '"');
		break;
	case TYPE_FLOAT:
		value_put_float(out, type, bytes, "\"");
		break;
	case TYPE_ARRAY:
		put_array(out, type, bytes);
		break;
	case TYPE_STRUCT:
	case TYPE_UNION:
		put_object(out, type, bytes);
		break;
	default:
		put_text(out, "null");
		break;
	}
}
