/* Values as people read them. */
#include "base/text.h"
#include "base/bits.h"
#include "base/escape.h"
#include "type/print.h"
#include "type/value.h"

#define MAX_ELEMENTS_SHOWN 16
#define MAX_BYTES_SHOWN 32

bool value_prefers_hex(const struct type *type, const char *name)
{
	static const char *const words[] = { "addr", "address", "cookie", "features", "flag", "flags", "gfp",  "hash",
					     "ip",   "magic",	"mask",	  "pfn",      "prot", "ptr",   "vaddr" };
	const char *last_word;

	if (type->kind != TYPE_INT)
		return type->kind == TYPE_POINTER;
	if (type->style != NUMBER_PLAIN)
		return type->style != NUMBER_OCTAL;
	if (!name)
		return false;
	last_word = strrchr(name, '_');
	last_word = last_word ? last_word + 1 : name;
	for (size_t i = 0; i < COUNT_OF(words); i++) {
		if (*last_word == *words[i] && !strcmp(last_word, words[i]))
			return true;
	}
	return ends_with(last_word, "flags") || ends_with(last_word, "mask");
}

/* Drops the sign extension, on which a constant and a stored value may disagree. */
static uint64_t truncated(const struct type *type, uint64_t value)
{
	return low_bytes(value, type->size);
}

static bool is_single_bit(uint64_t value)
{
	return value && !(value & (value - 1));
}

/* The bits that have a constant of their own, or 0 if the enum counts rather than names flags. */
static uint64_t flag_bits(const struct type *type)
{
	uint64_t bits = 0, previous = 0;
	bool has_zero = false;

	for (uint32_t i = 0; i < type->count; i++) {
		uint64_t value = truncated(type, type->enumerators[i].value);

		if (is_single_bit(value))
			bits |= value;
		else if (!value)
			has_zero = true;
		else if (value == previous + 1)
			return 0;
		previous = value;
	}
	return has_zero && bits == 3 ? 0 : bits;
}

static bool put_enumerators(struct buffer *out, const struct type *type, uint64_t value)
{
	for (uint32_t i = 0; i < type->count; i++) {
		if (truncated(type, type->enumerators[i].value) == value) {
			put_safe(out, type->enumerators[i].name);
			return true;
		}
	}
	if (!value || value & ~flag_bits(type))
		return false;
	for (uint32_t i = 0; i < type->count; i++) {
		uint64_t flag = truncated(type, type->enumerators[i].value);

		if (!is_single_bit(flag) || !(value & flag))
			continue;
		put_safe(out, type->enumerators[i].name);
		value &= ~flag;
		if (value)
			put_char(out, '|');
	}
	return true;
}

bool value_put_name(struct buffer *out, const struct type *type, const void *bytes, const struct code_namer *namer)
{
	uint64_t address;

	if (type->kind == TYPE_ENUM)
		return put_enumerators(out, type, truncated(type, value_integer(type, bytes)));
	if (type->kind != TYPE_POINTER || type->target->kind != TYPE_FUNCTION || !namer)
		return false;
	address = value_integer(type, bytes);
	return address && namer->put_name(namer->context, out, address);
}

/* The kernel's half, or where Linux puts a process's executable, heap, mappings and stack. */
static bool looks_like_address(uint64_t value)
{
	uint64_t terabyte = value >> 40;

	return value >> 56 == 0xff || (terabyte >= 0x55 && terabyte <= 0x7f);
}

static void put_octal(struct buffer *out, uint64_t value)
{
	if (value)
		put_octal(out, value / 8);
	put_char(out, (char)('0' + value % 8));
}

static void put_integer(struct buffer *out, const struct type *type, const void *bytes, bool hex)
{
	uint64_t value = truncated(type, value_integer(type, bytes));

	hex |= type->style != NUMBER_PLAIN || (!type->is_signed && looks_like_address(value));
	if (type->size > 8 || !value || (!hex && !type->is_char)) {
		value_put_decimal(out, type, bytes);
	} else if (type->style == NUMBER_OCTAL) {
		put_octal(out, value);
	} else if (hex || value < ' ' || value > '~' || value == '\'' || value == '\\') {
		put_hex(out, value);
	} else {
		put_char(out, '\'');
		put_char(out, (char)value);
		put_char(out, '\'');
	}
}

static void put_byte_array(struct buffer *out, const uint8_t *bytes, uint32_t count)
{
	static const char digits[] = "0123456789abcdef";

	put_char(out, '<');
	for (uint32_t i = 0; i < MIN(count, MAX_BYTES_SHOWN); i++) {
		if (i)
			put_char(out, ' ');
		put_char(out, digits[bytes[i] >> 4]);
		put_char(out, digits[bytes[i] & 15]);
	}
	put_text(out, count > MAX_BYTES_SHOWN ? " ...>" : ">");
}

static void put_array(struct buffer *out, const struct type *type, const uint8_t *bytes, bool hex,
		      const struct code_namer *namer)
{
	const struct type *element = type->target;
	uint32_t count = printable_elements(type);

	if (count && type_is_string(type)) {
		put_quoted(out, (const char *)bytes, strnlen((const char *)bytes, count));
		return;
	}
	if (count && element->kind == TYPE_INT && element->size == 1 && !element->is_signed) {
		put_byte_array(out, bytes, count);
		return;
	}
	put_char(out, '[');
	for (size_t i = 0; i < MIN(count, MAX_ELEMENTS_SHOWN); i++) {
		if (i)
			put_text(out, ", ");
		value_put_text(out, element, bytes + i * element->size, hex, namer);
	}
	/* A flexible array has elements too, but they are not among these bytes. */
	if (!count)
		put_text(out, "...");
	put_text(out, count > MAX_ELEMENTS_SHOWN ? ", ...]" : "]");
}

struct member_list {
	struct buffer *out;
	const struct code_namer *namer;
	bool hex, started;
};

static void put_member(void *context, const struct member *member, const void *bytes)
{
	struct member_list *list = context;
	const struct type *element = member->type;

	while (element->kind == TYPE_ARRAY)
		element = element->target;
	if (list->started)
		put_text(list->out, ", ");
	list->started = true;
	if (member->name) {
		put_safe(list->out, member->name);
		put_char(list->out, '=');
	}
	value_put_text(list->out, member->type, bytes,
		       list->hex || (member->bit_size != 1 && value_prefers_hex(element, member->name)), list->namer);
}

static void put_pointer(struct buffer *out, uint64_t address)
{
	if (address)
		put_hex(out, address);
	else
		put_text(out, "NULL");
}

void value_put_text(struct buffer *out, const struct type *type, const void *bytes, bool hex,
		    const struct code_namer *namer)
{
	switch (type->kind) {
	case TYPE_INT:
		put_integer(out, type, bytes, hex);
		break;
	case TYPE_BOOL:
		put_text(out, value_integer(type, bytes) ? "true" : "false");
		break;
	case TYPE_ENUM:
		if (!value_put_name(out, type, bytes, namer))
			put_integer(out, type, bytes, hex || flag_bits(type));
		break;
	case TYPE_POINTER:
		if (!value_put_name(out, type, bytes, namer))
			put_pointer(out, value_integer(type, bytes));
		break;
	case TYPE_FLOAT:
		value_put_float(out, type, bytes, "");
		break;
	case TYPE_ARRAY:
		put_array(out, type, bytes, hex, namer);
		break;
	case TYPE_STRUCT:
	case TYPE_UNION:
		put_char(out, '{');
		value_each_member(type, bytes, put_member,
				  &(struct member_list){ .out = out, .namer = namer, .hex = hex });
		put_char(out, '}');
		break;
	case TYPE_VOID:
	case TYPE_FUNCTION:
		put_text(out, "void");
		break;
	}
}
