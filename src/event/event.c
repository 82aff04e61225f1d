#include "event/event.h"

#include <string.h>

#include "type/errno.h"
#include "type/print.h"

struct captured_errno event_errno(const struct event *event)
{
	const struct field *result = probe_result(event->probe), *field = probe_field(event->probe, FIELD_ERRNO);
	struct captured_errno captured = { 0 };
	const uint8_t *value;

	if (!field || !result || !call_has_returned(event->call))
		return captured;
	value = event->payload + result->offset;
	if (result->type->kind == TYPE_POINTER
		    ? !value_integer(result->type, value) || value_errno(result->type, value) == 1
		    : value_errno(result->type, value) == 1)
		memcpy(&captured, event->payload + field->offset, sizeof(captured));
	return captured.address && errno_name(captured.after) ? captured : (struct captured_errno){ 0 };
}
