#include "render/event/catalog_prefetch.h"

#include "event/function.h"
#include "event/packet.h"
#include "render/event/field.h"

#define SEEN_MAX (1 << 20)

static bool is_new(struct catalog_prefetch *prefetch, uint64_t key)
{
	if (table_get(&prefetch->seen, key))
		return false;
	if (prefetch->seen.count == SEEN_MAX)
		table_free(&prefetch->seen);
	table_put(&prefetch->seen, key, prefetch);
	return true;
}

static uint64_t mix(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15;
	return hash ^ hash >> 29;
}

/* The code of the function at a location, the lines of all its instructions, and the names of their targets. */
static void learn_function(struct catalog_prefetch *prefetch, uint64_t location)
{
	const struct symbol *symbol = location ? catalog_symbol(prefetch->catalog, location) : NULL;
	struct function function;

	if (!symbol || !is_new(prefetch, mix(0, symbol->start)))
		return;
	/* What decodes before a failure is still of use. */
	error_free(function_decode(prefetch->catalog, symbol, &function));
	vec_each (instruction, &function.instructions) {
		catalog_place(prefetch->catalog, instruction->address);
		if (instruction->target)
			catalog_place(prefetch->catalog, instruction->target);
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

static void learn_path(struct catalog_prefetch *prefetch, const struct findings *findings)
{
	vec_each (branch, &findings->path.branches) {
		catalog_place(prefetch->catalog, branch->from);
		catalog_place(prefetch->catalog, branch->to);
		if (branch->depth >= 0)
			learn_function(prefetch, branch->from);
	}
}

/* Printing is the surest way to ask what printing asks. */
static struct error *learn_event(void *context, const struct event *event, const struct findings *findings)
{
	struct catalog_prefetch *prefetch = context;
	struct printer printer = { .output = &prefetch->scrap, .catalog = prefetch->catalog };
	struct findings rest = *findings;

	if (findings->has_path)
		learn_path(prefetch, findings);
	rest.path.branches.count = 0;
	text_events.event(&printer, event, &rest);
	prefetch->scrap.buffer.size = 0;
	printer_free(&printer);
	return NULL;
}

static bool may_name_code(const struct field *field)
{
	const struct type *type = field->type;

	return field->format == FORMAT_SYMBOL || type_is_aggregate(type) ||
	       (type->kind == TYPE_ARRAY && !type_is_integer(type->target)) ||
	       (type->kind == TYPE_POINTER && type->target->kind == TYPE_FUNCTION);
}

static void learn_fields(struct catalog_prefetch *prefetch, const struct event *event)
{
	if (event_trail(event).netns)
		glossary_fact(catalog_glossary(prefetch->catalog), FACT_NAMESPACE, event_trail(event).netns);
	event_each_field (field, event)
		if (field->role != FIELD_PACKET && may_name_code(field))
			field_put_text(&prefetch->scratch, prefetch->catalog, field, event->payload);
	prefetch->scratch.size = 0;
}

static struct error *take_callee(void *context, const struct event *callee)
{
	struct catalog_prefetch *prefetch = context;

	if (is_new(prefetch, mix(2, signature(callee))))
		tree_learn(prefetch->catalog, callee);
	learn_fields(prefetch, callee);
	return NULL;
}

static struct error *take_event(void *context, const struct event *event)
{
	struct catalog_prefetch *prefetch = context;

	if (!(event->call->flags & CALL_HAS_USER_STACK) && !is_new(prefetch, signature(event))) {
		learn_fields(prefetch, event);
		return NULL;
	}
	if (event->place)
		tree_learn(prefetch->catalog, event);
	return analyzer_sink(&prefetch->analyzer).event(&prefetch->analyzer, event);
}

static void learn_address(struct catalog_prefetch *prefetch, uint64_t location)
{
	if (!is_new(prefetch, mix(1, location)))
		return;
	catalog_place(prefetch->catalog, location);
	learn_function(prefetch, location);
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

struct event_sink catalog_prefetch_sink(struct catalog_prefetch *prefetch)
{
	prefetch->analyzer.catalog = prefetch->catalog;
	prefetch->analyzer.next = (struct findings_sink){ WANT_WHY | WANT_STACK, learn_event, .context = prefetch };
	return (struct event_sink){
		.event = take_event, .sample = take_sample, .callee = take_callee, .context = prefetch
	};
}

void catalog_prefetch_free(struct catalog_prefetch *prefetch)
{
	table_free(&prefetch->seen);
	analyzer_free(&prefetch->analyzer);
	buffer_free(&prefetch->scrap.buffer);
	buffer_free(&prefetch->scratch);
}
