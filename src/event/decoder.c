#include "event/decoder.h"

#include "arch/arch.h"
#include "event/packet.h"
#include "type/codec.h"

/* The fewest bytes that each of these takes in a record. */
#define FIELD_BYTES_MIN 14
#define NODE_BYTES_MIN 8
#define FRAME_BYTES_MIN 4
#define LANDMARK_BYTES_MIN 3

static uint32_t read_u32(struct cursor *cursor)
{
	return cursor_below(cursor, UINT64_C(1) << 32);
}

static size_t read_count(struct cursor *cursor, size_t item_bytes_min)
{
	return cursor_below(cursor, cursor->left / item_bytes_min + 1);
}

static const char *read_name(struct cursor *cursor)
{
	const char *name = cursor_string(cursor);

	cursor->failed |= !name;
	return name;
}

static void read_branch_filter(struct cursor *cursor, struct branch_filter *filter)
{
	filter->kinds = read_u32(cursor);
	filter->call_stack = cursor_varint(cursor);
}

static struct error *decode_session(struct catalog *catalog, struct cursor *cursor)
{
	struct session session = { .keeps_every_branch = cursor_varint(cursor) };
	const char *architecture;

	read_branch_filter(cursor, &session.filter);
	session.lbr.kind = read_u32(cursor);
	session.lbr.depth = read_u32(cursor);
	session.lbr.hybrid = cursor_varint(cursor);
	read_branch_filter(cursor, &session.lbr.recorded);
	session.realtime_offset_ns = (int64_t)cursor_varint(cursor);
	session.utc_offset_seconds = (int64_t)cursor_varint(cursor);
	session.asked_why = cursor_varint(cursor);
	session.is_sampled = cursor_varint(cursor);
	architecture = cursor->left ? read_name(cursor) : ARCH_OF_VERSION_1;
	session.has_trees = cursor->left && cursor_varint(cursor);
	if (cursor->failed)
		return NULL;
	if (!text_equal(architecture, arch.name))
		return error_new("it was recorded on the architecture %.32s, and this lbrtrace reads only %s",
				 architecture, arch.name);
	catalog_add_session(catalog, &session);
	return NULL;
}

static bool field_fits(const struct field *field, uint32_t payload_size)
{
	if (field->role == FIELD_PACKET && (uint64_t)field->offset + sizeof(struct captured_packet) > payload_size)
		return false;
	if (field->role == FIELD_TRAIL && (uint64_t)field->offset + sizeof(struct captured_trail) > payload_size)
		return false;
	if (field->role == FIELD_ERRNO && field->type->size != sizeof(struct captured_errno))
		return false;
	if (field->format == FORMAT_STRING && field->capture_room < 2)
		return false;
	if (field->format == FORMAT_IP6 || field->format == FORMAT_MAC || field->format == FORMAT_IP4) {
		if (field->capture_room < (field->format == FORMAT_IP6 ? 16 : 6) ||
		    field->offset != field->capture + sizeof(struct capture))
			return false;
	} else if (field->format == FORMAT_DYNAMIC_ARRAY) {
		if (field->type->kind != TYPE_ARRAY || !field->type->target->size || !field->capture_room ||
		    field->capture_room != field->type->size)
			return false;
	} else if (field->format != FORMAT_BY_TYPE && field->format != FORMAT_SHOWN_AS_HEX &&
		   field->type->size > sizeof(uint64_t)) {
		return false;
	}
	if (field->capture_room &&
	    (field->capture % 8 ||
	     (uint64_t)field->capture + sizeof(struct capture) + field->capture_room > payload_size))
		return false;
	return (uint64_t)field->offset + field->type->size <= payload_size;
}

static void decode_field(struct cursor *cursor, struct arena *arena, uint32_t payload_size, struct field *field)
{
	field->name = arena_strdup(arena, read_name(cursor));
	field->role = cursor_below(cursor, FIELD_ROLE_COUNT);
	field->format = cursor_below(cursor, FIELD_FORMAT_COUNT);
	field->offset = read_u32(cursor);
	field->capture = read_u32(cursor);
	field->capture_room = read_u32(cursor);
	field->type = type_decode(cursor, arena);
	cursor->failed |= !field->type || !field_fits(field, payload_size);
}

static void decode_probe(struct catalog *catalog, struct cursor *cursor)
{
	struct arena *arena = catalog_arena(catalog);
	struct probe *probe = arena_new(arena, struct probe);

	probe->id = read_u32(cursor);
	probe->kind = cursor_below(cursor, PROBE_KIND_COUNT);
	probe->mechanism = cursor_below(cursor, MECHANISM_COUNT);
	probe->address = cursor_varint(cursor);
	probe->has_namesake = cursor_varint(cursor);
	probe->payload_size = cursor_below(cursor, PAYLOAD_MAX + 1);
	probe->name = arena_strdup(arena, read_name(cursor));
	probe->module = arena_strdup(arena, cursor_string(cursor));
	probe->field_count = read_count(cursor, FIELD_BYTES_MIN);
	probe->fields = arena_alloc(arena, probe->field_count * sizeof(*probe->fields));
	for (size_t i = 0; i < probe->field_count && !cursor->failed; i++)
		decode_field(cursor, arena, probe->payload_size, &probe->fields[i]);
	probe->calls = cursor->left ? read_u32(cursor) : 0;
	probe->has_plain_result = cursor->left && cursor_varint(cursor);
	for (size_t i = 0; i < probe->field_count && probe->kind == PROBE_USER_FUNCTION; i++)
		probe->fields[i].errors = probe->has_plain_result || probe->fields[i].type == &type_register
						  ? ERRORS_NONE
						  : ERRORS_BELOW_MINUS_ONE;
	cursor->failed |= probe->payload_size % 8;
	if (!cursor->failed)
		catalog_add_probe(catalog, probe);
}

static void decode_graph(struct catalog *catalog, struct cursor *cursor)
{
	struct graph *graph = arena_new(catalog_arena(catalog), struct graph);

	graph->start = cursor_varint(cursor);
	graph->first_site = read_u32(cursor);
	graph->count = read_count(cursor, NODE_BYTES_MIN);
	graph->entry = cursor_below(cursor, graph->count);
	graph->nodes = arena_alloc(catalog_arena(catalog), graph->count * sizeof(*graph->nodes));
	for (struct node *node = graph->nodes; node < graph->nodes + graph->count; node++) {
		node->address = graph->start + cursor_varint(cursor);
		node->target = cursor_varint(cursor);
		node->next = cursor_below(cursor, graph->count + 1) - 1;
		node->jump = cursor_below(cursor, graph->count + 1) - 1;
		node->kind = cursor_below(cursor, BRANCH_UNKNOWN + 1);
		node->watch = cursor_below(cursor, WATCH_ENTRY);
		node->size = cursor_below(cursor, UINT8_MAX);
		node->condition = cursor_below(cursor, UINT8_MAX);
	}
	graph->placement = cursor->left ? cursor_below(cursor, PLACEMENT_COUNT) : PLACED_PROBES;
	cursor->failed = cursor->failed || !catalog_add_graph(catalog, graph);
}

static struct landmarks read_landmarks(struct cursor *cursor, struct arena *arena)
{
	size_t count = read_count(cursor, LANDMARK_BYTES_MIN);
	struct landmark *items = arena_alloc(arena, count * sizeof(*items));

	for (size_t i = 0; i < count && !cursor->failed; i++) {
		items[i].name = arena_strdup(arena, read_name(cursor));
		items[i].address = cursor_varint(cursor);
	}
	return (struct landmarks){ items, count };
}

/* It becomes part of paths and patterns, so one that could lead elsewhere counts as unknown. */
static const char *read_plain_word(struct cursor *cursor, struct arena *arena)
{
	const char *word = cursor_string(cursor);

	return word && is_plain_word(word) ? arena_strdup(arena, word) : "";
}

static void decode_build(struct catalog *catalog, struct cursor *cursor)
{
	struct arena *arena = catalog_arena(catalog);
	struct build build = { .object = cursor_below(cursor, OBJECTS_MAX + 1) };

	build.name = arena_strdup(arena, build.object ? read_name(cursor) : cursor_string(cursor));
	cursor->failed |= !build_id_parse(&build.id, cursor_string(cursor) ?: "");
	build.sections = read_landmarks(cursor, arena);
	build.functions = read_landmarks(cursor, arena);
	build.release = read_plain_word(cursor, arena);
	build.version = read_plain_word(cursor, arena);
	build.distribution = read_plain_word(cursor, arena);
	cursor->failed = cursor->failed || !catalog_add_build(catalog, &build);
}

static void decode_symbol(struct catalog *catalog, struct cursor *cursor)
{
	struct symbol symbol;

	symbol.start = cursor_varint(cursor);
	symbol.size = cursor_varint(cursor);
	symbol.kind = cursor_below(cursor, SYMBOL_USER + 1);
	symbol.name = read_name(cursor);
	symbol.module = cursor_string(cursor);
	if (!cursor->failed)
		catalog_add_symbol(catalog, &symbol);
}

static void decode_line(struct catalog *catalog, struct cursor *cursor)
{
	uint64_t address = cursor_varint(cursor);
	cleanup_free struct inline_frame *inlined = NULL;
	cleanup_free struct passed_if *ifs = NULL;
	struct source_line line = { .line = read_u32(cursor) };

	line.column = read_u32(cursor);
	line.function = cursor_string(cursor);
	line.file = cursor_string(cursor);
	line.text = cursor_string(cursor);
	line.inlined_count = read_count(cursor, FRAME_BYTES_MIN);
	line.inlined = inlined = xcalloc(line.inlined_count, sizeof(*inlined));
	for (size_t i = 0; i < line.inlined_count; i++) {
		inlined[i].line = read_u32(cursor);
		inlined[i].function = cursor_string(cursor);
		inlined[i].file = cursor_string(cursor);
		inlined[i].text = cursor_string(cursor);
	}
	line.if_count = cursor->left ? read_count(cursor, FRAME_BYTES_MIN) : 0;
	line.ifs = ifs = xcalloc(line.if_count, sizeof(*ifs));
	for (size_t i = 0; i < line.if_count; i++) {
		ifs[i].line = read_u32(cursor);
		ifs[i].has_held = cursor_varint(cursor);
		ifs[i].file = cursor_string(cursor);
		ifs[i].text = read_name(cursor);
		ifs[i].body = cursor_string(cursor);
	}
	if (!cursor->failed)
		catalog_add_line(catalog, address, &line);
}

static void decode_code(struct catalog *catalog, struct cursor *cursor)
{
	uint64_t start = cursor_varint(cursor);
	size_t size;
	const void *bytes = cursor_blob(cursor, &size);

	if (!cursor->failed)
		catalog_add_code(catalog, start, bytes, size);
}

static void decode_refusal(struct catalog *catalog, struct cursor *cursor)
{
	uint64_t start = cursor_varint(cursor);
	const char *reason = read_name(cursor);

	if (!cursor->failed)
		catalog_add_refusal(catalog, start, reason);
}

static void decode_withdrawal(struct catalog *catalog, struct cursor *cursor)
{
	uint32_t first_site = read_u32(cursor), end_site = read_u32(cursor);

	if (!cursor->failed)
		catalog_withdraw_graphs(catalog, first_site, end_site);
}

static const struct hits_record *read_hits(struct cursor *cursor)
{
	const struct hits_record *chunk = cursor_bytes(cursor, sizeof(*chunk));

	if (chunk)
		cursor_bytes(cursor, chunk->count * sizeof(struct hit));
	return cursor->failed ? NULL : chunk;
}

static void decode_hits(struct decoder *decoder, struct cursor *cursor)
{
	const struct hits_record *chunk = read_hits(cursor);

	if (chunk)
		hit_logs_add(&decoder->logs, decoder->catalog, chunk);
}

static struct error *decode_call(struct decoder *decoder, struct cursor *cursor)
{
	const struct call_record *call = cursor_bytes(cursor, sizeof(*call));
	struct event event = { .call = call, .probe = call ? catalog_probe(decoder->catalog, call->probe) : NULL };

	if (!event.probe || call->phase > PHASE_SAMPLE || call->snapshot_count > SNAPSHOT_MAX) {
		cursor->failed = true;
		return NULL;
	}
	event.payload = cursor_bytes(cursor, event.probe->payload_size);
	if (call->flags & CALL_IN_TREE)
		event.place = cursor_bytes(cursor, sizeof(*event.place));
	event.snapshot_count = call->snapshot_count;
	event.snapshot = cursor_bytes(cursor, event.snapshot_count * sizeof(*event.snapshot));
	event.stack_count = call->stack_count;
	event.stack = cursor_bytes(cursor, event.stack_count * sizeof(*event.stack));
	if (call->flags & CALL_HAS_HITS) {
		const struct hits_record *last = read_hits(cursor);

		if (last)
			event.hits = hit_logs_span(&decoder->logs, last);
	}
	if (call->flags & CALL_HAS_USER_STACK) {
		event.user_stack_count = cursor_integer(cursor, sizeof(uint64_t));
		cursor->failed |= event.user_stack_count > STACK_MAX;
		event.user_stack = cursor_bytes(cursor, event.user_stack_count * sizeof(*event.user_stack));
	}
	return cursor->failed || !decoder->events.event ? NULL : decoder->events.event(decoder->events.context, &event);
}

static struct error *decode_callee(const struct decoder *decoder, struct cursor *cursor)
{
	const struct call_record *call = cursor_bytes(cursor, sizeof(*call));
	struct event callee = { .call = call, .probe = call ? catalog_probe(decoder->catalog, call->probe) : NULL };

	if (!callee.probe || call->phase != PHASE_EXIT) {
		cursor->failed = true;
		return NULL;
	}
	callee.payload = cursor_bytes(cursor, callee.probe->payload_size);
	callee.place = cursor_bytes(cursor, sizeof(*callee.place));
	return cursor->failed || !decoder->events.callee ? NULL
							 : decoder->events.callee(decoder->events.context, &callee);
}

static struct error *decode_sample(const struct decoder *decoder, struct cursor *cursor)
{
	const struct sample_record *sample = cursor_bytes(cursor, sizeof(*sample));

	if (sample)
		cursor_bytes(cursor, sample->entry_count * sizeof(struct perf_branch_entry) +
					     sample->range_count * sizeof(struct sample_range));
	cursor->failed |= !sample;
	if (cursor->failed || !decoder->events.sample)
		return NULL;
	return decoder->events.sample(decoder->events.context, sample);
}

static struct error *decode_count(const struct decoder *decoder, struct cursor *cursor,
				  struct error *(*handle)(void *context, uint64_t count))
{
	uint64_t count = cursor_varint(cursor);

	return cursor->failed || !handle ? NULL : handle(decoder->events.context, count);
}

static struct error *decode_summary(const struct decoder *decoder, struct cursor *cursor)
{
	struct summary summary = { .events = cursor_varint(cursor) };

	summary.lost = cursor_varint(cursor);
	summary.missed = cursor_varint(cursor);
	summary.unmatched = cursor_varint(cursor);
	summary.filter_errors = cursor_varint(cursor);
	summary.throttled = cursor_varint(cursor);
	summary.branches_taken = cursor_varint(cursor);
	summary.branches_captured = cursor_varint(cursor);
	if (cursor->left) {
		summary.overhead_ns = cursor_varint(cursor);
		summary.overhead_span_ns = cursor_varint(cursor);
		summary.withdrawals = cursor_varint(cursor);
	}
	if (cursor->failed || !decoder->events.summary)
		return NULL;
	return decoder->events.summary(decoder->events.context, &summary);
}

static struct error *decode_milestone(const struct decoder *decoder, struct cursor *cursor)
{
	uint32_t kind = read_u32(cursor), value = read_u32(cursor), last_probe = read_u32(cursor);

	cursor->failed |= kind >= MILESTONE_KIND_COUNT;
	if (cursor->failed || !decoder->events.milestone)
		return NULL;
	return decoder->events.milestone(decoder->events.context, &(struct milestone){ kind, value, last_probe });
}

static struct error *decode(void *context, const struct record *record)
{
	static void (*const facts[])(struct catalog *catalog, struct cursor *cursor) = {
		[RECORD_PROBE] = decode_probe,
		[RECORD_SYMBOL] = decode_symbol,
		[RECORD_LINE] = decode_line,
		[RECORD_CODE] = decode_code,
		[RECORD_GRAPH] = decode_graph,
		[RECORD_REFUSAL] = decode_refusal,
		[RECORD_WITHDRAWAL] = decode_withdrawal,
		[RECORD_BUILD] = decode_build,
	};
	struct decoder *decoder = context;
	struct cursor cursor = cursor_over(record->bytes, record->size);
	struct error *error = NULL;

	if (record->type == RECORD_CALL)
		error = decode_call(decoder, &cursor);
	else if (record->type == RECORD_CALLEE)
		error = decode_callee(decoder, &cursor);
	else if (record->type == RECORD_SESSION)
		error = decode_session(decoder->catalog, &cursor);
	else if (record->type == RECORD_HITS)
		decode_hits(decoder, &cursor);
	else if (record->type == RECORD_FACT)
		decode_fact(catalog_glossary(decoder->catalog), &cursor);
	else if (record->type == RECORD_LOSS)
		error = decode_count(decoder, &cursor, decoder->events.loss);
	else if (record->type == RECORD_DROPPED)
		error = decode_count(decoder, &cursor, decoder->events.dropped);
	else if (record->type == RECORD_SAMPLE)
		error = decode_sample(decoder, &cursor);
	else if (record->type == RECORD_SUMMARY)
		error = decode_summary(decoder, &cursor);
	else if (record->type == RECORD_MILESTONE)
		error = decode_milestone(decoder, &cursor);
	else if (record->type < COUNT_OF(facts) && facts[record->type])
		facts[record->type](decoder->catalog, &cursor);
	else
		return error_new("there is a record of unknown type %u", record->type);
	return cursor.failed ? error_new("a record of type %u is malformed", record->type) : error;
}

static struct error *flush(void *context)
{
	const struct decoder *decoder = context;

	return decoder->events.flush ? decoder->events.flush(decoder->events.context) : NULL;
}

struct record_sink decoder_sink(struct decoder *decoder)
{
	return (struct record_sink){ decode, flush, decoder };
}

void decoder_free(struct decoder *decoder)
{
	hit_logs_free(&decoder->logs);
	catalog_free(take(decoder->catalog));
}
