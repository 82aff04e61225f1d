#include "analyze/cause/failure.h"

#include "base/table.h"
#include "base/text.h"
#include "type/errno.h"
#include "type/print.h"

const struct field *probe_field_named(const struct probe *probe, const char *name)
{
	for (size_t i = 0; i < probe->field_count; i++)
		if (text_equal(probe->fields[i].name, name))
			return &probe->fields[i];
	return NULL;
}

const struct field *probe_value(const struct probe *probe, size_t index)
{
	for (size_t i = 0; i < probe->field_count; i++)
		if (field_is_value(&probe->fields[i]) && !index--)
			return &probe->fields[i];
	return NULL;
}

static int64_t capture_status(const struct field *field, const uint8_t *payload)
{
	return field->capture_room ? ((const struct capture *)(payload + field->capture))->status : 0;
}

uint64_t field_number(const struct field *field, const uint8_t *payload)
{
	if (!field || field->type->size > sizeof(uint64_t) || capture_status(field, payload) < 0 ||
	    !(type_is_integer(field->type) || field->type->kind == TYPE_POINTER))
		return 0;
	return value_integer(field->type, payload + field->offset);
}

char *field_text(const struct field *field, const uint8_t *payload)
{
	int64_t size = field && field->format == FORMAT_STRING ? capture_status(field, payload) : 0;

	if (size <= 0)
		return xstrdup("");
	return xstrndup(((const struct capture *)(payload + field->capture))->bytes,
			MIN((uint64_t)size, field->capture_room));
}

static const struct field *result_of(const struct failure *failure)
{
	if (failure->role == ROLE_FAILED_CALL)
		return failure->call.flags & CALL_THREW ? NULL : probe_result(failure->probe);
	return probe_field_named(failure->probe, failure->role == ROLE_NETLINK_ACK ? "err" : "res");
}

struct failure failure_view(const struct event *event, enum probe_role role)
{
	struct failure failure = { role, event->probe, *event->call, .payload = (uint8_t *)event->payload };
	const struct field *result = result_of(&failure);

	if (result && type_can_hold_errno(result->type))
		failure.code = value_errno(result->type, event->payload + result->offset);
	return failure;
}

void failure_keep(struct failure *kept, const struct failure *failure)
{
	failure_free(kept);
	*kept = *failure;
	kept->call.flags &= CALL_HAS_DURATION | CALL_OUTSIDE_NAMESPACE | CALL_THREW;
	kept->payload = xmemdup(failure->payload, failure->probe->payload_size);
	kept->message = failure->message && *failure->message ? xstrdup(failure->message) : NULL;
}

void failure_free(struct failure *failure)
{
	free(take(failure->payload));
	free(take(failure->message));
}

struct event failure_event(const struct failure *failure)
{
	return (struct event){ .probe = failure->probe, .call = &failure->call, .payload = failure->payload };
}

uint64_t failure_kind(const struct failure *failure)
{
	const struct field *type = failure->role == ROLE_NETLINK_ACK ? probe_value(failure->probe, NETLINK_TYPE) : NULL;
	const struct event event = failure_event(failure);
	const uint64_t parts[] = {
		failure->probe->id,
		failure->code ? (uint64_t)-failure->code : field_number(result_of(failure), failure->payload),
		field_number(type, failure->payload),
		failure->call.flags & CALL_THREW,
		(uint64_t)event_errno(&event).after,
		hash_bytes(failure->call.comm, strnlen(failure->call.comm, COMM_SIZE)),
	};

	return hash_bytes(parts, sizeof(parts));
}

uint64_t failure_identity(const struct failure *failure)
{
	uint64_t parts[2] = { failure_kind(failure) };

	for (size_t i = 0; i < failure->probe->field_count; i++) {
		cleanup_free char *text = field_text(&failure->probe->fields[i], failure->payload);

		parts[1] = hash_string(text);
		parts[0] = hash_bytes(parts, sizeof(parts));
	}
	return parts[0];
}
