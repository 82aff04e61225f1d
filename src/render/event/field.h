/* Prints the values in an event's payload. What is written is escaped, and so is safe whatever the payload holds. */
#pragma once

#include "event/catalog.h"
#include "event/event.h"
#include "render/style.h"

/* "?" for a value that is not known. */
void field_put_text(struct buffer *out, struct catalog *catalog, const struct field *field, const uint8_t *payload);
/* One JSON value, without a key. */
void field_put_json(struct buffer *out, struct catalog *catalog, const struct field *field, const uint8_t *payload);
/* "-EINVAL" for a result that holds `code`, its field_errno(), if that has a name; else as field_put_text(). */
void field_put_result(struct buffer *out, struct catalog *catalog, const struct field *field, const uint8_t *payload,
		      int code);
/* The enum constant, function or verdict that it holds; false, with nothing written, if there is none. */
bool field_put_name(struct buffer *out, struct catalog *catalog, const struct field *field, const uint8_t *payload);

enum field_state {
	FIELD_WHOLE,
	FIELD_UNREADABLE,
	FIELD_TRUNCATED,
};

/* Whether what was captured through a pointer is all there. */
enum field_state field_state(const struct field *field, const uint8_t *payload);
/* False if there is nothing to show, not even the address of a string. */
bool field_is_known(const struct field *field, const uint8_t *payload);
/* The errno that a result holds, or 0. */
int field_errno(const struct field *field, const uint8_t *payload);

static inline bool field_is_verdict(const struct field *field)
{
	return field->format == FORMAT_XDP_VERDICT || field->format == FORMAT_TC_VERDICT;
}
