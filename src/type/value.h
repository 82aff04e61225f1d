/* What the text and JSON forms of values share. */
#pragma once

#include "base/buffer.h"
#include "type/type.h"

/* Whether all of a member lies within the bytes of `aggregate`, in a form that can be read. */
bool member_fits(const struct type *aggregate, const struct member *member);

/* `bytes` holds member->type->size bytes, also for a bit-field, and lasts for the call. */
typedef void member_visitor(void *context, const struct member *member, const void *bytes);
/* Visits the members that fit. Those of an anonymous struct or union take its place. */
void value_each_member(const struct type *aggregate, const void *bytes, member_visitor *visit, void *context);

/* An integer of up to 128 bits. */
void value_put_decimal(struct buffer *out, const struct type *type, const void *bytes);
/* The shortest text that reads back as the same number. What is no JSON number goes between `quote`s. */
void value_put_float(struct buffer *out, const struct type *type, const void *bytes, const char *quote);

/* Elements without size are not worth printing, however many there are. */
static inline uint32_t printable_elements(const struct type *array)
{
	return array->size ? array->count : 0;
}
