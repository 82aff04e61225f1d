/* Chrome's trace event format, which Perfetto opens. It is written as it is read. */
#include "base/table.h"
#include "render/event/field.h"
#include "render/json.h"
#include "render/report.h"
#include "type/errno.h"

#define NS_PER_US 1000

struct timeline {
	struct printer *printer;
	struct buffer *out;
	struct table names; /* of threads, as last written */
	struct arena arena;
	uint64_t items, latest_ns;
};

struct task {
	uint32_t pid, tid;
	const char *comm;
};

static void put_microseconds(struct buffer *out, const char *key, uint64_t nanoseconds)
{
	json_number(out, key, nanoseconds / NS_PER_US);
	put_char(out, '.');
	put_zero_padded(out, nanoseconds % NS_PER_US, 3);
}

/* Leaves the item's object open. */
static void begin_item(struct timeline *timeline, const char *phase, const char *name, const struct task *task)
{
	struct buffer *out = timeline->out;

	put_text(out, timeline->items++ ? ",\n{" : "\n{");
	json_string(out, "ph", phase);
	json_string(out, "name", name);
	json_number(out, "pid", task->pid);
	json_number(out, "tid", task->tid);
}

static void put_name(struct timeline *timeline, const char *what, const struct task *task)
{
	begin_item(timeline, "M", what, task);
	put_text(timeline->out, ",\"args\":{\"name\":");
	put_json_string(timeline->out, task->comm, strnlen(task->comm, COMM_SIZE));
	put_text(timeline->out, "}}");
}

static void name_task(struct timeline *timeline, const struct task *task)
{
	uint64_t key = (uint64_t)task->pid << 32 | task->tid;
	char *known = table_get(&timeline->names, key);

	if (!*task->comm || (known && !strncmp(known, task->comm, COMM_SIZE)))
		return;
	table_put(&timeline->names, key,
		  memcpy(known ?: arena_alloc(&timeline->arena, COMM_SIZE), task->comm, COMM_SIZE));
	put_name(timeline, "thread_name", task);
	if (task->pid == task->tid)
		put_name(timeline, "process_name", task);
}

static void put_instant(struct timeline *timeline, const char *scope)
{
	json_string(timeline->out, "s", scope);
	put_microseconds(timeline->out, "ts", timeline->latest_ns);
}

static void put_fields(struct timeline *timeline, const struct event *event)
{
	struct buffer *out = timeline->out;

	put_text(out, ",\"args\":{");
	event_each_field (field, event) {
		if (field->role == FIELD_PACKET || (field_is_value(field) && !field_is_known(field, event->payload)))
			continue;
		json_foreign_key(out, field->role == FIELD_RESULT ? "retval" : field->name);
		field_put_json(out, timeline->printer->catalog, field, event->payload);
		if (field->role == FIELD_RESULT)
			json_string(out, "errno", errno_name(field_errno(field, event->payload)));
	}
	put_text(out, "}}");
}

/* Those that came with an earlier event are on the timeline already. */
static struct error *put_callees(struct timeline *timeline, const tree_vec *tree, const struct task *task)
{
	static const struct call_record at_exit = { .phase = PHASE_EXIT };
	struct error *error = NULL;

	for (const struct tree_call *call = tree->items + 1; call <= vec_last(tree) && !error; call++) {
		if (!call->probe) {
			begin_item(timeline, "i", "callees missing", task);
			json_string(timeline->out, "cat", "loss");
			put_instant(timeline, "t");
			put_format(timeline->out, ",\"args\":{\"missing\":%u}}", call->missing);
		} else if (!call->was_event && call->duration_ns <= call->end_ns) {
			begin_item(timeline, task->tid ? "X" : "i", call->probe->name, task);
			json_string(timeline->out, "cat", call->on_error_chain ? "callee,error_chain" : "callee");
			put_microseconds(timeline->out, "ts", call->end_ns - call->duration_ns);
			put_microseconds(timeline->out, "dur", call->duration_ns);
			put_fields(timeline, &(struct event){ call->probe, &at_exit, .payload = call->payload });
		}
		error = output_spill(timeline->printer->output);
	}
	return error;
}

static struct error *put_event(void *context, const struct event *event, const struct findings *findings)
{
	static const char *const categories[] = { "entry", "call", "hit", "sample" };
	static const char outsiders[COMM_SIZE] = "(other pid ns)";
	struct timeline *timeline = context;
	const struct call_record *call = event->call;
	bool is_outside = call->flags & CALL_OUTSIDE_NAMESPACE;
	struct task task =
		is_outside ? (struct task){ .comm = outsiders } : (struct task){ call->pid, call->tid, call->comm };
	/* Slices of one track must nest, and tasks without an id share a track. */
	bool is_slice = call->flags & CALL_HAS_DURATION && call->duration_ns <= call->time_ns && task.tid;

	timeline->latest_ns = call->time_ns;
	name_task(timeline, &task);
	begin_item(timeline, is_slice ? "X" : "i", event->probe->name, &task);
	json_string(timeline->out, "cat", categories[call->phase]);
	if (is_slice) {
		put_microseconds(timeline->out, "ts", call->time_ns - call->duration_ns);
		put_microseconds(timeline->out, "dur", call->duration_ns);
	} else {
		put_instant(timeline, "t");
	}
	put_fields(timeline, event);
	if (findings->has_tree && findings->tree.count > 1)
		return put_callees(timeline, &findings->tree, &task);
	return output_spill(timeline->printer->output);
}

static struct error *put_sample(void *context, const struct sample_record *sample)
{
	struct timeline *timeline = context;
	uint64_t ip = sample->ip || !sample->entry_count ? sample->ip : sample_entries(sample)->to;
	const struct symbol *symbol = catalog_symbol(timeline->printer->catalog, sample_locate(sample, ip));
	struct task task = { sample->pid, sample->tid, sample->comm };
	struct buffer *out = timeline->out;

	/* Without times, there is still an order. */
	timeline->latest_ns = sample->flags & SAMPLE_HAS_TIME ? sample->time_ns : timeline->latest_ns + NS_PER_US;
	name_task(timeline, &task);
	begin_item(timeline, "i", symbol ? symbol->name : "[unknown]", &task);
	json_string(out, "cat", sample->flags & SAMPLE_HAS_TIME ? "sample" : "untimed sample");
	put_instant(timeline, "t");
	put_text(out, ",\"args\":{");
	json_address(out, "ip", ip);
	json_number(out, "branches", sample->entry_count);
	if (sample->flags & SAMPLE_HAS_CPU)
		json_number(out, "cpu", sample->cpu);
	put_text(out, "}}");
	return output_spill(timeline->printer->output);
}

static struct error *put_loss(void *context, uint64_t count)
{
	struct timeline *timeline = context;

	begin_item(timeline, "i", "events lost", &(struct task){ 0 });
	json_string(timeline->out, "cat", "loss");
	put_instant(timeline, "g");
	put_text(timeline->out, ",\"args\":{");
	json_number(timeline->out, "lost", count);
	put_text(timeline->out, "}}");
	return output_spill(timeline->printer->output);
}

static struct error *finish(void *context, const struct summary *summary)
{
	struct timeline *timeline = context;

	put_text(timeline->out, "\n]}\n");
	return printer_finish(timeline->printer, summary);
}

static void close_timeline(void *context)
{
	struct timeline *timeline = context;

	table_free(&timeline->names);
	arena_free(&timeline->arena);
	free(timeline);
}

struct findings_sink perfetto_sink(struct printer *printer)
{
	struct timeline timeline = { .printer = printer, .out = &printer->output->buffer };

	put_text(timeline.out, "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[");
	return (struct findings_sink){ .wants = WANT_TREE,
				       .event = put_event,
				       .sample = put_sample,
				       .loss = put_loss,
				       .summary = finish,
				       .close = close_timeline,
				       .context = xmemdup(&timeline, sizeof(timeline)) };
}
