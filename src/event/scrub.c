#include "event/scrub.h"

#include "event/event.h"

static void scrub_field(const struct field *field, bool is_kept, uint8_t *payload)
{
	struct capture *capture = (struct capture *)(payload + field->capture);
	bool is_sized = field->format == FORMAT_STRING || field->format == FORMAT_DYNAMIC_ARRAY;
	uint32_t used = field->capture_room;

	if (!is_kept) {
		memset(payload + field->offset, 0, field->type->size);
		used = 0;
	} else if (used && (capture->status < 0 || is_sized)) {
		used = MIN((uint64_t)MAX(capture->status, 0), used);
	}
	if (field->capture_room)
		memset(capture->bytes + used, 0, field->capture_room - used);
}

/* The stages of a packet compare values from before and after a call. */
static bool is_of_use(const struct probe *probe, const struct field *field, bool at_exit)
{
	return field_is_present(field, at_exit) || (field->role == FIELD_ERRNO && at_exit) ||
	       (field->role == FIELD_ENTRY_VALUE && probe_field(probe, FIELD_TRAIL));
}

struct record record_scrubbed(const struct catalog *catalog, const struct record *record, struct buffer *copy)
{
	const struct call_record *call = record->bytes;
	bool is_call = record->type == RECORD_CALL || record->type == RECORD_CALLEE;
	const struct probe *probe = is_call ? catalog_probe(catalog, call->probe) : NULL;

	if (!probe)
		return *record;
	copy->size = 0;
	put_bytes(copy, record->bytes, record->size);
	for (const struct field *field = probe->fields; field < probe->fields + probe->field_count; field++)
		if (field->role != FIELD_TRAIL) /* which is always whole, and has no status */
			scrub_field(field, is_of_use(probe, field, call_has_returned(call)),
				    (uint8_t *)copy->bytes + sizeof(*call));
	return (struct record){ record->type, copy->bytes, copy->size };
}
