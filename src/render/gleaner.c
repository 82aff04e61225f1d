#include "render/gleaner.h"

#include "event/function.h"
#include "render/field.h"

#define SEEN_MAX (1 << 20)

static bool is_new(struct gleaner *gleaner, uint64_t key)
{
	if (table_get(&gleaner->seen, key))
		return false;
	if (gleaner->seen.count == SEEN_MAX)
		table_free(&gleaner->seen);
	table_put(&gleaner->seen, key, gleaner);
	return true;
}

static uint64_t mix(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15;
	return hash ^ hash >> 29;
}

/* The code of the function at a location, the lines of all its instructions, and the names of their targets. */
static void learn_function(struct gleaner *gleaner, uint64_t location)
{
	const struct symbol *symbol = location ? catalog_symbol(gleaner->catalog, location) : NULL;
	struct function function;

	if (!symbol || !is_new(gleaner, mix(0, symbol->start)))
		return;
	/* What decodes before a failure is still of use. */
	error_free(function_decode(gleaner->catalog, symbol, &function));
	vec_each (instruction, &function.instructions) {
		catalog_place(gleaner->catalog, instruction->address);
		if (instruction->target)
			catalog_place(gleaner->catalog, instruction->target);
	}
	function_free(&function);
}

/* Equal for events whose analysis asks the same questions. */
static uint64_t signature(const struct event *event)
{
	const struct field *result = probe_result(event->probe);
	uint64_t hash = mix(mix(event->probe->id, event->call->phase), event->call->caller);

	for (size_t i = 0; i < event->snapshot_count; i++)
		hash = mix(mix(hash, event->snapshot[i].from), event->snapshot[i].to);
	for (size_t i = 0; i < event->stack_count; i++)
		hash = mix(hash, event->stack[i]);
	for (size_t i = 0; i < event->hits.count; i++)
		hash = mix(mix(hash, event->hits.hits[i].site), event->hits.hits[i].value);
	/* The deciding condition is looked for with the result in hand. */
	if (result && (event->snapshot_count || event->hits.count))
		hash = mix(hash, hash_bytes(event->payload + result->offset, result->type->size));
	return hash;
}

static void learn_path(struct gleaner *gleaner, const struct findings *findings)
{
	vec_each (branch, &findings->path.branches) {
		catalog_place(gleaner->catalog, branch->from);
		catalog_place(gleaner->catalog, branch->to);
		if (branch->depth >= 0)
			learn_function(gleaner, branch->from);
	}
}

/* Printing is the surest way to ask what printing asks. */
static void learn_event(struct gleaner *gleaner, const struct event *event)
{
	struct printer printer = { .output = &gleaner->scrap, .catalog = gleaner->catalog };
	struct findings *findings = &gleaner->findings;
	size_t branches;

	findings->wants_instructions = findings->wants_why = true;
	findings_fill(findings, gleaner->catalog, event);
	if (findings->has_path)
		learn_path(gleaner, findings);
	branches = findings->path.branches.count;
	findings->path.branches.count = 0;
	text_events.event(&printer, event, findings);
	findings->path.branches.count = branches;
	gleaner->scrap.buffer.size = 0;
	printer_free(&printer);
}

static bool may_name_code(const struct field *field)
{
	const struct type *type = field->type;

	return field->format == FORMAT_SYMBOL || type_is_aggregate(type) ||
	       (type->kind == TYPE_ARRAY && !type_is_integer(type->target)) ||
	       (type->kind == TYPE_POINTER && type->target->kind == TYPE_FUNCTION);
}

static struct error *take_event(void *context, const struct event *event)
{
	struct gleaner *gleaner = context;

	if (event->call->flags & CALL_HAS_USER_STACK || is_new(gleaner, signature(event))) {
		learn_event(gleaner, event);
		return NULL;
	}
	event_each_field (field, event)
		if (field->role != FIELD_PACKET && may_name_code(field))
			field_put_text(&gleaner->scratch, gleaner->catalog, field, event->payload);
	gleaner->scratch.size = 0;
	return NULL;
}

static void learn_address(struct gleaner *gleaner, uint64_t location)
{
	if (!is_new(gleaner, mix(1, location)))
		return;
	catalog_place(gleaner->catalog, location);
	learn_function(gleaner, location);
}

static struct error *take_sample(void *context, const struct sample_record *sample)
{
	const struct perf_branch_entry *entries = sample_entries(sample);

	learn_address(context, sample_locate(sample, sample->ip));
	for (size_t i = 0; i < sample->entry_count; i++) {
		learn_address(context, sample_locate(sample, entries[i].from));
		learn_address(context, sample_locate(sample, entries[i].to));
	}
	return NULL;
}

struct event_sink gleaner_sink(struct gleaner *gleaner)
{
	return (struct event_sink){ .event = take_event, .sample = take_sample, .context = gleaner };
}

void gleaner_free(struct gleaner *gleaner)
{
	table_free(&gleaner->seen);
	findings_free(&gleaner->findings);
	buffer_free(&gleaner->scrap.buffer);
	buffer_free(&gleaner->scratch);
}
