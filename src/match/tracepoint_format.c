/* The record of a tracepoint: its fields, as its `format` file tells them, and the code that copies them. */
#include <event-parse.h>

#include "base/text.h"
#include "match/layout.h"
#include "match/tracepoints.h"

#define DYNAMIC_ARRAY_ROOM 256

struct layout {
	struct matches *matches;
	struct match *match;
	struct table *types;
	struct tracepoint_record *record;
};

static bool is_word_size(uint32_t size)
{
	return size == 1 || size == 2 || size == 4 || size == 8;
}

/* The field's type without its brackets, or NULL if BTF does not have it. */
static const struct type *declared_type(const struct layout *layout, const struct tep_format_field *field)
{
	const char *name = field->flags & TEP_FIELD_IS_DYNAMIC ? strchrnul(field->type, ' ') : field->type;
	const struct type *type;
	cleanup_free char *element = NULL;

	name += *name == ' ';
	element = xstrndup(name, strcspn(name, "["));
	type = type_spelt(layout->matches, layout->match->types, element, layout->types);
	return type && type->size ? type : NULL;
}

static const struct type *element_type(const struct layout *layout, const struct tep_format_field *field)
{
	const struct type *type = declared_type(layout, field);

	if (field->flags & TEP_FIELD_IS_DYNAMIC)
		return type && !type_is_aggregate(type) && is_word_size(type->size) ? type : type_integer(1, false);
	if (type && field->size % type->size == 0)
		return type;
	return type_integer(is_word_size(field->elementsize) ? field->elementsize : 1, false);
}

static const struct type *fixed_type(const struct layout *layout, const struct tep_format_field *field)
{
	struct arena *arena = &layout->matches->arena;
	uint32_t size = field->size;
	const struct type *type;

	if (field->flags & TEP_FIELD_IS_ARRAY) {
		type = element_type(layout, field);
		return type_array_of(arena, type, size / type->size);
	}
	type = declared_type(layout, field);
	/* The events of system calls keep every argument in a long. */
	if (type && (type->size == size || (type_is_integer(type) && type->size < size)))
		return type;
	if (field->flags & TEP_FIELD_IS_POINTER && size == sizeof(void *))
		return type_pointer_to(arena, &type_void);
	return is_word_size(size) ? type_integer(size, field->flags & TEP_FIELD_IS_SIGNED)
				  : type_array_of(arena, type_integer(1, false), size);
}

static void add_dynamic_field(const struct layout *layout, const struct tep_format_field *source, const char *name)
{
	struct matches *matches = layout->matches;
	struct probe *probe = &layout->match->probe;
	const struct type *element = element_type(layout, source);
	struct field *field;

	layout->record->dynamic[layout->record->dynamic_count++] = (struct dynamic_field){
		.field = probe->field_count,
		.locator = source->offset,
		.base = source->flags & TEP_FIELD_IS_RELATIVE ? source->offset + source->size : 0,
	};
	layout->match->parameter_count++;
	if (element->is_char) {
		field = probe_add_field(&matches->arena, probe,
					(struct field){ .name = name, .offset = probe->payload_size });
		field->type = type_pointer_to(&matches->arena, type_qualified(&matches->arena, &type_char, "const"));
		field->format = FORMAT_STRING;
		probe->payload_size += sizeof(uint64_t);
		return;
	}
	field = probe_add_capture(&matches->arena, probe, name, DYNAMIC_ARRAY_ROOM);
	field->type = type_array_of(&matches->arena, element, DYNAMIC_ARRAY_ROOM / element->size);
	field->format = FORMAT_DYNAMIC_ARRAY;
}

/* Programs on the events of system calls get the arguments, and none of the data that newer kernels append. */
static bool is_reachable(const struct match *match, const struct tep_format_field *field)
{
	if (field->flags & TEP_FIELD_IS_DYNAMIC && starts_with(match->probe.name, "syscalls:"))
		return false;
	return field->offset >= COMMON_SIZE && field->size > 0;
}

static void add_fields(const struct layout *layout, const struct tep_format *format)
{
	struct arena *arena = &layout->matches->arena;
	cleanup_vec vec(const struct tep_format_field *) sources = { 0 };
	cleanup_vec vec(struct member) members = { 0 };
	struct match *match = layout->match;

	for (const struct tep_format_field *field = format->fields; field; field = field->next) {
		if (!is_reachable(match, field))
			continue;
		vec_push(&sources, field);
		vec_push(&members, { .name = arena_strdup(arena, field->name), .type = fixed_type(layout, field) });
		layout->record->size = MAX(layout->record->size, (uint32_t)(field->offset + field->size));
	}
	layout->record->dynamic = arena_alloc(arena, sources.count * sizeof(struct dynamic_field));
	match->probe.payload_size = ROUND_UP(payload_offset(layout->record->size), 8);
	for (size_t i = 0; i < sources.count; i++) {
		if (sources.items[i]->flags & TEP_FIELD_IS_DYNAMIC)
			add_dynamic_field(layout, sources.items[i], members.items[i].name);
		else
			layout_parameter(layout->matches, match, (struct members){ members.items, members.count }, i,
					 payload_offset(sources.items[i]->offset));
	}
	layout_strings(layout->matches, match);
}

struct error *tracepoint_lay_out(struct matches *matches, struct match *match, const char *format, struct table *types)
{
	struct layout layout = { matches, match, types, arena_new(&matches->arena, struct tracepoint_record) };
	/* The library cannot parse every print format, and only the fields are needed. */
	const char *end = strstr(format, "\nprint fmt:") ?: strchr(format, '\0');
	cleanup_free char *fields = xasprintf("%.*s\nprint fmt: \"\"\n", (int)(end - format), format);
	struct tep_handle *parser = tep_alloc();
	struct tep_event *event = NULL;
	struct error *error = NULL;

	tep_set_loglevel(TEP_LOG_NONE);
	if (!parser || tep_parse_format(parser, &event, fields, strlen(fields), "")) {
		error = error_new("its format file cannot be parsed; try --raw-tracepoint");
	} else {
		*layout.record = (struct tracepoint_record){ .event_id = event->id, .size = COMMON_SIZE };
		match->detail = layout.record;
		add_fields(&layout, &event->format);
	}
	tep_free(parser);
	return error;
}

/* Leaves the address of the data in r3. */
