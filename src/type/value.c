#include "type/value.h"

#include <float.h>
#include <math.h>

#include "type/print.h"

typedef unsigned __int128 uint128;

static inline uint64_t read_bytes(const void *bytes, size_t size)
{
	uint64_t value = 0;

	memcpy(&value, bytes, size);
	return value;
}

uint64_t value_integer(const struct type *type, const void *bytes)
{
	uint64_t value, sign;

	if (type->size >= 8)
		return read_bytes(bytes, 8);
	if (!type->size)
		return 0;
	value = type->size == 4 ? read_bytes(bytes, 4) : read_bytes(bytes, type->size);
	sign = (uint64_t)type->is_signed << (type->size * 8 - 1);
	return (value ^ sign) - sign;
}

static uint128 read_bits(const uint8_t *bytes, uint64_t offset, uint32_t count, bool is_signed)
{
	uint128 value = 0, sign = (uint128)is_signed << (count - 1);

	for (uint64_t bit = offset + count; bit-- > offset;)
		value = value << 1 | (bytes[bit / 8] >> bit % 8 & 1);
	return (value ^ sign) - sign;
}

bool member_fits(const struct type *aggregate, const struct member *member)
{
	uint64_t bits = (uint64_t)member->type->size * 8;

	if (member->bit_size ? !type_is_integer(member->type) || member->bit_size > bits : member->bit_offset % 8)
		return false;
	return member->bit_offset + (member->bit_size ? member->bit_size : bits) <= (uint64_t)aggregate->size * 8;
}

void value_each_member(const struct type *aggregate, const void *bytes, member_visitor *visit, void *context)
{
	struct members members = aggregate->size ? type_members(aggregate) : (struct members){ 0 };

	for (size_t i = 0; i < members.count; i++) {
		const struct member *member = &members.items[i];

		if (!member_fits(aggregate, member))
			continue;
		if (member->bit_size) {
			uint128 field = read_bits(bytes, member->bit_offset, member->bit_size, member->type->is_signed);

			visit(context, member, &field);
		} else if (!member->name && type_is_aggregate(member->type)) {
			value_each_member(member->type, (const uint8_t *)bytes + member->bit_offset / 8, visit,
					  context);
		} else {
			visit(context, member, (const uint8_t *)bytes + member->bit_offset / 8);
		}
	}
}

static void put_wide_unsigned(struct buffer *out, uint128 value)
{
	const uint64_t nineteen_digits = UINT64_C(10000000000000000000);

	if (value <= UINT64_MAX) {
		put_unsigned(out, (uint64_t)value);
		return;
	}
	put_wide_unsigned(out, value / nineteen_digits);
	put_zero_padded(out, value % nineteen_digits, 19);
}

void value_put_decimal(struct buffer *out, const struct type *type, const void *bytes)
{
	if (type->size > 8) {
		uint128 value = read_bits(bytes, 0, type->size * 8, type->is_signed);
		bool negative = type->is_signed && value >> 127;

		if (negative)
			put_char(out, '-');
		put_wide_unsigned(out, negative ? -value : value);
	} else if (type->is_signed) {
		put_signed(out, (int64_t)value_integer(type, bytes));
	} else {
		put_unsigned(out, value_integer(type, bytes));
	}
}

static long double parse_float(const char *text, uint32_t size)
{
	if (size == sizeof(float))
		return strtof(text, NULL);
	return size == sizeof(double) ? strtod(text, NULL) : strtold(text, NULL);
}

void value_put_float(struct buffer *out, const struct type *type, const void *bytes, const char *quote)
{
	union {
		float single;
		double twice;
		long double extended;
	} stored;
	long double value;
	char text[48];

	if (type->size != sizeof(float) && type->size != sizeof(double) && type->size != sizeof(long double)) {
		put_format(out, "%s<%u-byte float>%s", quote, type->size, quote);
		return;
	}
	memcpy(&stored, bytes, type->size);
	if (type->size == sizeof(float))
		value = stored.single;
	else
		value = type->size == sizeof(double) ? stored.twice : stored.extended;
	if (!isfinite(value)) {
		put_format(out, "%s%s%s%s", quote, value < 0 ? "-" : "", isnan(value) ? "nan" : "inf", quote);
		return;
	}
	for (int digits = FLT_DIG; digits <= LDBL_DECIMAL_DIG; digits++) {
		(void)snprintf(text, sizeof(text), "%.*Lg", digits, value);
		if (parse_float(text, type->size) == value)
			break;
	}
	put_text(out, text);
}
