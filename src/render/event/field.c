#include "render/event/field.h"

#include <arpa/inet.h>

#include "base/escape.h"
#include "render/number.h"
#include "render/place.h"
#include "type/errno.h"
#include "type/print.h"

static bool put_code_name(void *context, struct buffer *out, uint64_t address)
{
	const struct symbol *symbol = catalog_symbol(context, address);

	if (symbol)
		symbol_put_offset(out, symbol, address, NULL);
	return symbol;
}

static const char *verdict_name(const struct field *field, const uint8_t *payload)
{
	static const char *const xdp[] = { "XDP_ABORTED", "XDP_DROP", "XDP_PASS", "XDP_TX", "XDP_REDIRECT" };
	static const char *const tc[] = { "TC_ACT_UNSPEC",   "TC_ACT_OK",     "TC_ACT_RECLASSIFY", "TC_ACT_SHOT",
					  "TC_ACT_PIPE",     "TC_ACT_STOLEN", "TC_ACT_QUEUED",	   "TC_ACT_REPEAT",
					  "TC_ACT_REDIRECT", "TC_ACT_TRAP" };
	uint32_t verdict = value_integer(field->type, payload + field->offset);

	if (field->format == FORMAT_XDP_VERDICT)
		return verdict < COUNT_OF(xdp) ? xdp[verdict] : NULL;
	return verdict + 1 < COUNT_OF(tc) ? tc[verdict + 1] : NULL;
}

static const struct capture *capture_of(const struct field *field, const uint8_t *payload)
{
	return (const struct capture *)(payload + field->capture);
}

bool field_is_known(const struct field *field, const uint8_t *payload)
{
	int64_t status = field->capture_room ? capture_of(field, payload)->status : 0;

	if (field->format >= FORMAT_OPTIMIZED_OUT)
		return false;
	return field->format == FORMAT_STRING ? status != CAPTURE_NOT_EVALUATED : status >= 0;
}

enum field_state field_state(const struct field *field, const uint8_t *payload)
{
	if (!field_is_known(field, payload))
		return FIELD_UNREADABLE;
	if (field->format == FORMAT_DYNAMIC_ARRAY)
		return capture_of(field, payload)->status > field->capture_room ? FIELD_TRUNCATED : FIELD_WHOLE;
	if (field->format != FORMAT_STRING || !value_integer(field->type, payload + field->offset))
		return FIELD_WHOLE;
	if (capture_of(field, payload)->status < 0)
		return FIELD_UNREADABLE;
	return capture_of(field, payload)->status >= field->capture_room ? FIELD_TRUNCATED : FIELD_WHOLE;
}

/* The captured text, or NULL. One that fills its room may just fit, so a byte less is shown, as cut. */
static const char *string_of(const struct field *field, const uint8_t *payload, size_t *length)
{
	const struct capture *capture = capture_of(field, payload);

	if (field->format != FORMAT_STRING || capture->status < 0)
		return NULL;
	/* For an empty user string the kernel says 0 instead of 1. */
	*length = MIN((uint64_t)MAX(capture->status, 1), field->capture_room - 1) - 1;
	return capture->bytes;
}

/* The type of the part of a dynamic array that this event fills. */
static const struct type *filled_array(const struct field *field, const uint8_t *payload, struct type *array)
{
	*array = *field->type;
	array->count = MIN((uint64_t)capture_of(field, payload)->status, field->capture_room) / array->target->size;
	array->size = array->count * array->target->size;
	return array;
}

int field_errno(const struct field *field, const uint8_t *payload)
{
	int code = field_is_verdict(field) || field->errors == ERRORS_NONE
			   ? 0
			   : value_errno(field->type, payload + field->offset);

	return code == 1 && field->errors == ERRORS_BELOW_MINUS_ONE ? 0 : code;
}

bool field_put_name(struct buffer *out, struct catalog *catalog, const struct field *field, const uint8_t *payload)
{
	const char *verdict;

	if (!field_is_known(field, payload) || field->format >= FORMAT_SHOWN_AS_HEX)
		return false;
	if (!field_is_verdict(field))
		return value_put_name(out, field->type, payload + field->offset,
				      &(struct code_namer){ put_code_name, catalog });
	verdict = verdict_name(field, payload);
	if (verdict)
		put_text(out, verdict);
	return verdict;
}

/* What hex(), ip4() and their like give. */
static void put_displayed(struct buffer *out, struct catalog *catalog, const struct field *field, const uint8_t *bytes)
{
	bool is_scalar = (type_is_integer(field->type) || field->type->kind == TYPE_POINTER) && field->type->size <= 8;
	char address[INET6_ADDRSTRLEN];
	uint64_t number = 0;

	memcpy(&number, bytes, MIN(field->type->size, sizeof(number)));
	if (field->format == FORMAT_IP4 || field->format == FORMAT_IP6)
		put_text(out,
			 inet_ntop(field->format == FORMAT_IP4 ? AF_INET : AF_INET6, bytes, address, sizeof(address)));
	else if (field->format == FORMAT_MAC)
		put_hex_bytes(out, bytes, 6, ":");
	else if (!is_scalar)
		put_hex_bytes(out, bytes, field->type->size, " ");
	else if (field->format != FORMAT_SYMBOL || !put_code_name(catalog, out, number))
		put_hex(out, number);
}

void field_put_text(struct buffer *out, struct catalog *catalog, const struct field *field, const uint8_t *payload)
{
	struct type array;
	size_t length;
	const char *text;

	/* Nearly every field is of this kind. */
	if (!field->capture_room && field->format <= FORMAT_HEX) {
		value_put_text(out, field->type, payload + field->offset, field->format == FORMAT_HEX,
			       &(struct code_namer){ put_code_name, catalog });
		return;
	}
	text = string_of(field, payload, &length);
	if (field->format >= FORMAT_OPTIMIZED_OUT)
		put_text(out, field->format == FORMAT_OPTIMIZED_OUT ? "<optimized out>" : "<unreadable>");
	else if (!field_is_known(field, payload))
		put_char(out, '?');
	else if (text)
		put_quoted(out, text, length);
	else if (field->format == FORMAT_DYNAMIC_ARRAY)
		value_put_text(out, filled_array(field, payload, &array), payload + field->offset, false, NULL);
	else if (field->format >= FORMAT_SHOWN_AS_HEX)
		put_displayed(out, catalog, field, payload + field->offset);
	else if (!field_is_verdict(field) || !field_put_name(out, catalog, field, payload))
		value_put_text(out, field->type, payload + field->offset, field->format == FORMAT_HEX,
			       &(struct code_namer){ put_code_name, catalog });
	if (field->capture_room && field_state(field, payload) != FIELD_WHOLE)
		put_text(out, field_state(field, payload) == FIELD_TRUNCATED ? "..." : " (unreadable)");
}

void field_put_result(struct buffer *out, struct catalog *catalog, const struct field *field, const uint8_t *payload,
		      int code)
{
	if (code && errno_name(code)) {
		put_char(out, '-');
		put_text(out, errno_name(code));
	} else if (field->errors == ERRORS_NONE && value_errno(field->type, payload + field->offset)) {
		put_signed(out, -value_errno(field->type, payload + field->offset));
	} else {
		field_put_text(out, catalog, field, payload);
	}
}

void field_put_json(struct buffer *out, struct catalog *catalog, const struct field *field, const uint8_t *payload)
{
	struct type array;
	size_t length;
	const char *text = string_of(field, payload, &length);

	if (field->format >= FORMAT_OPTIMIZED_OUT) {
		put_text(out, "null");
	} else if (text) {
		put_json_string(out, text, length);
	} else if (field->format == FORMAT_DYNAMIC_ARRAY) {
		value_put_json(out, filled_array(field, payload, &array), payload + field->offset);
	} else if (field->format >= FORMAT_SHOWN_AS_HEX) {
		cleanup_buffer struct buffer shown = { 0 };

		put_displayed(&shown, catalog, field, payload + field->offset);
		put_json(out, buffer_text(&shown));
	} else {
		value_put_json(out, field->type, payload + field->offset);
	}
}
