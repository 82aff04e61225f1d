/* Events for programs: one object per line. */
#include "render/json.h"
#include "render/event/field.h"
#include "render/event/packet.h"
#include "render/event/path.h"
#include "render/event/printer.h"
#include "render/event/tree.h"
#include "render/event/why.h"
#include "type/errno.h"

static void put_origin(struct buffer *out, const struct event *event)
{
	static const char *const phases[] = { "entry", "exit", "hit", "sample" };
	const struct call_record *call = event->call;

	probe_put_json(out, event->probe);
	json_string(out, "phase", phases[call->phase]);
	json_number(out, "time_ns", call->time_ns);
	if (call->flags & CALL_HAS_DURATION)
		json_number(out, "duration_ns", call->duration_ns);
	json_number(out, "cpu", call->cpu);
	if (!(call->flags & CALL_OUTSIDE_NAMESPACE)) {
		json_number(out, "pid", call->pid);
		json_number(out, "tid", call->tid);
	}
	json_key(out, "comm");
	put_json_string(out, call->comm, strnlen(call->comm, COMM_SIZE));
}

static void put_arguments(struct buffer *out, struct catalog *catalog, const struct event *event)
{
	json_open(out, "args", '{');
	event_each_field (field, event) {
		if (field->role != FIELD_ARGUMENT)
			continue;
		json_foreign_key(out, field->name);
		field_put_json(out, catalog, field, event->payload);
	}
	put_char(out, '}');
}

static void put_values(struct buffer *out, struct catalog *catalog, const struct event *event)
{
	bool any = false;

	event_each_field (field, event) {
		if (!field_is_value(field) || !field_is_known(field, event->payload))
			continue;
		if (!any)
			json_open(out, "values", '{');
		any = true;
		json_foreign_key(out, field->name);
		field_put_json(out, catalog, field, event->payload);
	}
	if (any)
		put_char(out, '}');
}

static const char *name_of(struct printer *printer, const struct field *field, const uint8_t *payload)
{
	printer->scratch.size = 0;
	return field_put_name(&printer->scratch, printer->catalog, field, payload) ? buffer_text(&printer->scratch)
										   : NULL;
}

static void put_result(struct printer *printer, const struct event *event)
{
	struct buffer *out = &printer->output->buffer;
	const struct field *result = probe_result(event->probe);
	const struct captured_errno captured = event_errno(event);

	json_flag(out, "threw", event->call->flags & CALL_THREW);
	if (!result || !call_has_returned(event->call))
		return;
	json_key(out, "retval");
	field_put_json(out, printer->catalog, result, event->payload);
	json_string(out, "errno", errno_name(captured.after ?: field_errno(result, event->payload)));
	json_flag(out, "errno_unchanged", captured.after && captured.after == captured.before);
	if (field_is_verdict(result))
		json_string(out, "verdict", name_of(printer, result, event->payload));
}

static void put_names(struct printer *printer, const struct event *event)
{
	struct buffer *out = &printer->output->buffer;
	bool any = false;

	event_each_field (field, event) {
		const char *name = field_is_verdict(field) ? NULL : name_of(printer, field, event->payload);

		if (!name)
			continue;
		if (!any)
			json_open(out, "names", '{');
		any = true;
		json_foreign_key(out, field->name);
		put_json(out, name);
	}
	if (any)
		put_char(out, '}');
}

static void put_fields_in_state(struct buffer *out, const struct event *event, enum field_state state, const char *key)
{
	bool any = false;

	event_each_field (field, event) {
		if ((!field->capture_room && field->format < FORMAT_OPTIMIZED_OUT) ||
		    field_state(field, event->payload) != state)
			continue;
		if (!any)
			json_open(out, key, '[');
		any = true;
		json_separate(out);
		put_json(out, field->name);
	}
	if (any)
		put_char(out, ']');
}

void event_put_members(struct printer *printer, const struct event *event, const struct findings *findings)
{
	struct buffer *out = &printer->output->buffer;

	put_origin(out, event);
	put_arguments(out, printer->catalog, event);
	put_result(printer, event);
	put_values(out, printer->catalog, event);
	packet_put_json(out, printer->catalog, event);
	put_names(printer, event);
	put_fields_in_state(out, event, FIELD_UNREADABLE, "unreadable");
	put_fields_in_state(out, event, FIELD_TRUNCATED, "truncated");
	if (findings->has_stack) {
		json_key(out, "stack");
		stack_put_json(out, printer->catalog, findings->stack.items, findings->stack.count);
	}
	if (event->call->flags & CALL_HAS_USER_STACK) {
		json_key(out, "ustack");
		user_stack_put_json(out, printer->catalog, event);
	}
	if (findings->has_why)
		why_put_json(out, &findings->why);
	if (findings->has_tree)
		tree_put_json(out, printer->catalog, &findings->tree);
	if (findings->has_path) {
		json_key(out, "branches");
		view_put_json(out, printer->catalog, &printer->style, &findings->path, &findings->instructions);
	}
}

static void put_event(struct printer *printer, const struct event *event, const struct findings *findings)
{
	/* Programs may count on the result of an event at an exit. */
	json_begin(&printer->output->buffer, event->call->flags & CALL_THREW ? "exception" : "event");
	event_put_members(printer, event, findings);
	json_end(&printer->output->buffer);
}

static void put_loss(struct printer *printer, uint64_t count)
{
	struct buffer *out = &printer->output->buffer;

	json_begin(out, "loss");
	json_number(out, "lost", count);
	json_end(out);
}

static void put_summary(struct printer *printer, const struct summary *summary)
{
	struct buffer *out = &printer->output->buffer;

	json_begin(out, "summary");
	json_number(out, "events", summary->events);
	json_number(out, "lost", summary->lost);
	json_number(out, "missed", summary->missed);
	json_number(out, "unmatched", summary->unmatched);
	json_number(out, "filter_errors", summary->filter_errors);
	if (summary->is_of_inquiry)
		json_number(out, "runs", summary->runs);
	json_nonzero(out, "overhead_ns", summary->overhead_ns);
	json_nonzero(out, "withdrawals", summary->withdrawals);
	json_nonzero(out, "dropped", summary->dropped);
	json_flag(out, "incomplete", summary->is_incomplete);
	if (catalog_session(printer->catalog)->is_sampled)
		json_number(out, "throttled", summary->throttled);
	json_nonzero(out, "branches_captured", summary->branches_captured);
	json_nonzero(out, "branches_taken", summary->branches_taken);
	json_end(out);
}

const struct event_format json_events = { put_event, put_loss, put_summary };
