/* Events for people: one line each, with whatever else was asked for indented under it. */
#include "base/text.h"
#include "base/escape.h"
#include "render/event/field.h"
#include "render/event/packet.h"
#include "render/event/path.h"
#include "render/event/printer.h"
#include "render/event/tree.h"
#include "render/event/why.h"
#include "type/errno.h"

#define SECONDS_PER_DAY 86400
#define TASK_COLUMNS 23
#define CPU_COLUMNS 6

static void put_time_of_day(struct printer *printer, uint64_t time_ns)
{
	const struct session *session = catalog_session(printer->catalog);
	uint64_t microseconds = (time_ns + session->realtime_offset_ns) / 1000;
	struct buffer *clock = &printer->memo.clock;

	if (!clock->size || printer->memo.second != microseconds / 1000000) {
		uint32_t seconds = (microseconds / 1000000 + session->utc_offset_seconds) % SECONDS_PER_DAY;

		printer->memo.second = microseconds / 1000000;
		clock->size = 0;
		put_ink(clock, &printer->style, INK_FAINT);
		put_format(clock, "%02u:%02u:%02u.", seconds / 3600, seconds / 60 % 60, seconds % 60);
	}
	put_bytes(&printer->output->buffer, clock->bytes, clock->size);
	put_zero_padded(&printer->output->buffer, microseconds % 1000000, 6);
}

/* Fills what was written since `start` to a column, and leaves at least one space. */
static void end_column(struct buffer *out, size_t start, size_t columns)
{
	put_repeated(out, ' ', out->size - start < columns ? columns - (out->size - start) : 1);
}

static void put_task(const struct printer *printer, const struct call_record *call, struct buffer *out)
{
	size_t start;

	put_char(out, ' ');
	start = out->size;
	put_text(out, "cpu");
	put_unsigned(out, call->cpu);
	end_column(out, start, CPU_COLUMNS);
	put_ink(out, &printer->style, INK_PLAIN);
	start = out->size;
	put_escaped(out, call->comm, strnlen(call->comm, COMM_SIZE));
	put_char(out, ' ');
	if (call->flags & CALL_OUTSIDE_NAMESPACE)
		put_char(out, '-');
	else
		put_unsigned(out, call->pid);
	if (call->tid != call->pid) {
		put_char(out, '/');
		put_unsigned(out, call->tid);
	}
	end_column(out, start, TASK_COLUMNS);
}

static void put_origin(struct printer *printer, const struct call_record *call)
{
	struct text_memo *memo = &printer->memo;

	if (!memo->task.size || call->cpu != memo->origin.cpu || call->pid != memo->origin.pid ||
	    call->tid != memo->origin.tid || (call->flags ^ memo->origin.flags) & CALL_OUTSIDE_NAMESPACE ||
	    memcmp(call->comm, memo->origin.comm, COMM_SIZE) != 0) {
		memo->origin = *call;
		memo->task.size = 0;
		put_task(printer, call, &memo->task);
	}
	put_time_of_day(printer, call->time_ns);
	put_bytes(&printer->output->buffer, memo->task.bytes, memo->task.size);
}

/* One string after another: what stands before each argument's value, then what follows the last. */
static char *make_labels(const struct printer *printer, const struct probe *probe)
{
	struct buffer labels = { 0 }, *out = &labels;

	probe_put_text(out, &printer->style, probe);
	put_char(out, '(');
	for (const struct field *field = probe->fields; field < probe->fields + probe->field_count; field++) {
		if (field->role != FIELD_ARGUMENT)
			continue;
		put_text(out, field > probe->fields ? ", " : "");
		put_safe(out, field->name);
		put_bytes(out, "=", sizeof("="));
	}
	put_bytes(out, ")", sizeof(")"));
	return labels.bytes;
}

static const char *put_label(struct buffer *out, const char *label)
{
	size_t length = strlen(label);

	put_bytes(out, label, length);
	return label + length + 1;
}

static void put_call(struct printer *printer, const struct event *event)
{
	struct buffer *out = &printer->output->buffer;
	const struct probe *probe = event->probe;
	const char *label = table_get(&printer->memo.labels, (uintptr_t)probe);

	if (!label) {
		label = make_labels(printer, probe);
		table_put(&printer->memo.labels, (uintptr_t)probe, (void *)label);
	}
	for (const struct field *field = probe->fields; field < probe->fields + probe->field_count; field++) {
		if (field->role == FIELD_ARGUMENT) {
			label = put_label(out, label);
			field_put_text(out, printer->catalog, field, event->payload);
		}
	}
	put_label(out, label);
}

static void put_errno(struct buffer *out, struct captured_errno captured)
{
	if (captured.after)
		put_format(out, " (errno %s%s)", captured.before == captured.after ? "still " : "",
			   errno_name(captured.after));
}

static void put_result(struct printer *printer, const struct event *event)
{
	struct buffer *out = &printer->output->buffer;
	const struct field *result = probe_result(event->probe);
	int code = result ? field_errno(result, event->payload) : 0;

	if (event->call->flags & CALL_THREW) {
		put_char(out, ' ');
		put_inked(out, &printer->style, INK_BAD, "threw an exception");
		return;
	}
	if (!result)
		return;
	put_text(out, " = ");
	put_ink(out, &printer->style, code ? INK_BAD : INK_GOOD);
	field_put_result(out, printer->catalog, result, event->payload, code);
	if (event->probe->kind == PROBE_USER_FUNCTION)
		put_errno(out, event_errno(event));
	put_ink(out, &printer->style, INK_PLAIN);
}

void event_put_call(struct printer *printer, const struct event *event)
{
	put_call(printer, event);
	if (event->call->phase == PHASE_EXIT)
		put_result(printer, event);
	else if (event->call->phase == PHASE_ENTRY)
		put_text(&printer->output->buffer, " ...");
}

static void put_values(struct printer *printer, const struct event *event)
{
	struct buffer *out = &printer->output->buffer;

	event_each_field (field, event) {
		if (!field_is_value(field))
			continue;
		put_text(out, "  value ");
		put_safe(out, field->name);
		put_text(out, " = ");
		field_put_text(out, printer->catalog, field, event->payload);
		put_char(out, '\n');
	}
}

/* A call that does not fit beside its time and task gets lines of its own. */
static void fit_heading(struct printer *printer, size_t start, size_t call_start)
{
	struct buffer *out = &printer->output->buffer, *call = &printer->scratch;

	if (text_columns(out->bytes + start, out->size - start) <= printer->style.columns)
		return;
	call->size = 0;
	put_bytes(call, out->bytes + call_start, out->size - call_start);
	for (out->size = call_start; out->bytes[out->size - 1] == ' ';)
		out->size--;
	put_char(out, '\n');
	start = out->size;
	put_text(out, "  ");
	put_bytes(out, call->bytes, call->size);
	wrap_lines(out, start, printer->style.columns, DETAIL_COLUMN);
}

static bool is_same_branch(const struct branch *one, const struct branch *other)
{
	return one->from == other->from && one->to == other->to && one->depth == other->depth &&
	       one->opaque == other->opaque;
}

/* Only whole paths from probes are compared, whose addresses settle all the rest. */
static bool is_same_path(const struct path *one, const struct path *other)
{
	if (one->start != other->start || one->branches.count != other->branches.count)
		return false;
	for (size_t i = 0; i < one->branches.count; i++)
		if (!is_same_branch(&one->branches.items[i], &other->branches.items[i]))
			return false;
	return true;
}

static void put_path(struct printer *printer, const struct findings *findings)
{
	struct buffer *out = &printer->output->buffer;
	const struct path *path = &findings->path;
	bool can_keep = path->source == SOURCE_SOFT && path->complete;
	struct text_memo *memo = &printer->memo;
	struct shown_path *shown;
	size_t start = out->size;

	for (shown = memo->paths; can_keep && shown < memo->paths + SHOWN_PATHS; shown++) {
		if (shown->text.size && shown->second == memo->second && is_same_path(&shown->path, path)) {
			put_bytes(out, shown->text.bytes, shown->text.size);
			return;
		}
	}
	view_put_text(out, printer->catalog, &printer->style, path, &findings->instructions);
	if (!can_keep)
		return;
	shown = &memo->paths[memo->paths_kept++ % SHOWN_PATHS];
	shown->second = memo->second;
	shown->path.start = path->start;
	vec_assign(&shown->path.branches, &path->branches);
	shown->text.size = 0;
	put_bytes(&shown->text, out->bytes + start, out->size - start);
}

static void put_event(struct printer *printer, const struct event *event, const struct findings *findings)
{
	struct buffer *out = &printer->output->buffer;
	size_t start = out->size, call_start;

	put_origin(printer, event->call);
	call_start = out->size;
	event_put_call(printer, event);
	if (event->call->flags & CALL_HAS_DURATION) {
		put_ink(out, &printer->style, INK_FAINT);
		put_text(out, "  in ");
		put_duration(out, event->call->duration_ns);
		put_ink(out, &printer->style, INK_PLAIN);
	}
	if (printer->style.columns)
		fit_heading(printer, start, call_start);
	put_char(out, '\n');
	start = out->size;
	put_values(printer, event);
	packet_put_text(out, printer->catalog, event);
	wrap_to_terminal(out, &printer->style, start, DETAIL_COLUMN);
	if (findings->has_why)
		why_put_text(out, &printer->style, &findings->why);
	if (findings->has_tree)
		tree_put_text(out, printer->catalog, &printer->style, &findings->tree);
	if (findings->has_path)
		put_path(printer, findings);
	if (findings->has_stack)
		stack_put_text(out, printer->catalog, &printer->style, "stack", findings->stack.items,
			       findings->stack.count);
	user_stack_put_text(out, printer->catalog, &printer->style, event);
}

static void put_loss(struct printer *printer, uint64_t count)
{
	struct buffer *out = &printer->output->buffer;

	put_ink(out, &printer->style, INK_NOTE);
	put_text(out, "--- ");
	put_unsigned(out, count);
	put_format(out, " event%s lost here: lbrtrace fell behind ---", plural(count));
	put_ink(out, &printer->style, INK_PLAIN);
	put_char(out, '\n');
}

const struct event_format text_events = { put_event, put_loss, NULL };
