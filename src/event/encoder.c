#include "event/encoder.h"

#include "arch/arch.h"
#include "type/codec.h"

#define put_varints(out, ...)                                                                                          \
	put_each_varint(out, (const uint64_t[]){ __VA_ARGS__ }, COUNT_OF(((const uint64_t[]){ __VA_ARGS__ })))

static void put_each_varint(struct buffer *out, const uint64_t *values, size_t count)
{
	for (size_t i = 0; i < count; i++)
		put_varint(out, values[i]);
}

/* Frees `body`. */
static struct error *send(const struct record_sink *sink, enum record_type type, struct buffer *body)
{
	struct error *error = sink->write(sink->context, &(struct record){ type, body->bytes, body->size });

	buffer_free(body);
	return error;
}

struct error *encode_session(const struct record_sink *sink, const struct session *session)
{
	const struct lbr_setup *lbr = &session->lbr;
	struct buffer body = { 0 };

	put_varints(&body, session->keeps_every_branch, session->filter.kinds, session->filter.call_stack);
	put_varints(&body, lbr->kind, lbr->depth, lbr->hybrid, lbr->recorded.kinds, lbr->recorded.call_stack);
	put_varints(&body, session->realtime_offset_ns, session->utc_offset_seconds, session->asked_why,
		    session->is_sampled);
	put_string(&body, arch.name);
	put_varint(&body, session->has_trees);
	return send(sink, RECORD_SESSION, &body);
}

struct error *encode_probe(const struct record_sink *sink, const struct probe *probe)
{
	struct buffer body = { 0 };

	put_varints(&body, probe->id, probe->kind, probe->mechanism, probe->address, probe->has_namesake,
		    probe->payload_size);
	put_string(&body, probe->name);
	put_string(&body, probe->module);
	put_varint(&body, probe->field_count);
	for (const struct field *field = probe->fields; field < probe->fields + probe->field_count; field++) {
		put_string(&body, field->name);
		put_varints(&body, field->role, field->format, field->offset, field->capture, field->capture_room);
		type_encode(&body, field->type);
	}
	put_varints(&body, probe->calls, probe->has_plain_result);
	return send(sink, RECORD_PROBE, &body);
}

struct error *encode_graph(const struct record_sink *sink, const struct graph *graph)
{
	struct buffer body = { 0 };

	put_varints(&body, graph->start, graph->first_site, graph->count, graph->entry);
	/* One is added to a node's number so that none is 0. */
	for (const struct node *node = graph->nodes; node < graph->nodes + graph->count; node++)
		put_varints(&body, node->address - graph->start, node->target, (uint32_t)(node->next + 1),
			    (uint32_t)(node->jump + 1), node->kind, node->watch, node->size, node->condition);
	put_varint(&body, graph->placement);
	return send(sink, RECORD_GRAPH, &body);
}

struct error *encode_withdrawal(const struct record_sink *sink, uint32_t first_site, uint32_t end_site)
{
	struct buffer body = { 0 };

	put_varints(&body, first_site, end_site);
	return send(sink, RECORD_WITHDRAWAL, &body);
}

struct error *encode_milestone(const struct record_sink *sink, const struct milestone *milestone)
{
	struct buffer body = { 0 };

	put_varints(&body, milestone->kind, milestone->value, milestone->last_probe);
	return send(sink, RECORD_MILESTONE, &body);
}

static void put_landmarks(struct buffer *out, struct landmarks landmarks)
{
	put_varint(out, landmarks.count);
	for (size_t i = 0; i < landmarks.count; i++) {
		put_string(out, landmarks.items[i].name);
		put_varint(out, landmarks.items[i].address);
	}
}

struct error *encode_build(const struct record_sink *sink, const struct build *build)
{
	struct buffer body = { 0 };

	put_varint(&body, build->object);
	put_string(&body, build->name);
	put_string(&body, build->id.hex);
	put_landmarks(&body, build->sections);
	put_landmarks(&body, build->functions);
	put_string(&body, build->release);
	put_string(&body, build->version);
	put_string(&body, build->distribution);
	return send(sink, RECORD_BUILD, &body);
}

struct error *encode_symbol(const struct record_sink *sink, const struct symbol *symbol)
{
	struct buffer body = { 0 };

	put_varints(&body, symbol->start, symbol->size, symbol->kind);
	put_string(&body, symbol->name);
	put_string(&body, symbol->module);
	return send(sink, RECORD_SYMBOL, &body);
}

struct error *encode_line(const struct record_sink *sink, uint64_t address, const struct source_line *line)
{
	struct buffer body = { 0 };

	put_varints(&body, address, line->line, line->column);
	put_string(&body, line->function);
	put_string(&body, line->file);
	put_string(&body, line->text);
	put_varint(&body, line->inlined_count);
	for (size_t i = 0; i < line->inlined_count; i++) {
		put_varint(&body, line->inlined[i].line);
		put_string(&body, line->inlined[i].function);
		put_string(&body, line->inlined[i].file);
		put_string(&body, line->inlined[i].text);
	}
	put_varint(&body, line->if_count);
	for (size_t i = 0; i < line->if_count; i++) {
		put_varints(&body, line->ifs[i].line, line->ifs[i].has_held);
		put_string(&body, line->ifs[i].file);
		put_string(&body, line->ifs[i].text);
		put_string(&body, line->ifs[i].body);
	}
	return send(sink, RECORD_LINE, &body);
}

struct error *encode_code(const struct record_sink *sink, uint64_t start, const void *bytes, size_t size)
{
	struct buffer body = { 0 };

	put_varint(&body, start);
	put_blob(&body, bytes, size);
	return send(sink, RECORD_CODE, &body);
}

struct error *encode_refusal(const struct record_sink *sink, uint64_t start, const char *reason)
{
	struct buffer body = { 0 };

	put_varint(&body, start);
	put_string(&body, reason);
	return send(sink, RECORD_REFUSAL, &body);
}

struct error *encode_loss(const struct record_sink *sink, uint64_t count)
{
	struct buffer body = { 0 };

	put_varint(&body, count);
	return send(sink, RECORD_LOSS, &body);
}

struct error *encode_dropped(const struct record_sink *sink, uint64_t count)
{
	struct buffer body = { 0 };

	put_varint(&body, count);
	return send(sink, RECORD_DROPPED, &body);
}

struct error *encode_summary(const struct record_sink *sink, const struct summary *summary)
{
	struct buffer body = { 0 };

	put_varints(&body, summary->events, summary->lost, summary->missed, summary->unmatched, summary->filter_errors);
	put_varints(&body, summary->throttled, summary->branches_taken, summary->branches_captured);
	put_varints(&body, summary->overhead_ns, summary->overhead_span_ns, summary->withdrawals);
	return send(sink, RECORD_SUMMARY, &body);
}
