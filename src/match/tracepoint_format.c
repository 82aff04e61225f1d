/* The record of a tracepoint: its fields, as its `format` file tells them, and the code that copies them. */
#include <event-parse.h>

#include "base/text.h"
#include "codegen/gather.h"
#include "match/layout.h"
#include "match/tracepoints.h"

/* A program's context is the record, with the common fields at its start overwritten. */
#define COMMON_SIZE 8
#define DYNAMIC_ARRAY_ROOM 256
/* A hit has no result, so that room holds the record's address, where the verifier sees a plain number. */
#define RECORD_ADDRESS RESULT_OFFSET

/* The record holds a locator: the data's length in the upper half and its offset in the lower. */
struct dynamic_field {
	size_t field;
	uint32_t locator; /* its offset in the record */
	uint32_t base;	  /* what the data's offset counts from */
};

struct layout {
	struct plan *plan;
	struct target *target;
	struct table *types;
	struct tracepoint_record *record;
};

static uint32_t payload_offset(uint32_t in_record)
{
	return ARGUMENTS_OFFSET + in_record - COMMON_SIZE;
}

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
	type = plan_type_named(layout->plan, layout->target->types, element, layout->types);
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
	struct arena *arena = &layout->plan->arena;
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
	struct plan *plan = layout->plan;
	struct probe *probe = &layout->target->probe;
	const struct type *element = element_type(layout, source);
	struct field *field;

	layout->record->dynamic[layout->record->dynamic_count++] = (struct dynamic_field){
		.field = probe->field_count,
		.locator = source->offset,
		.base = source->flags & TEP_FIELD_IS_RELATIVE ? source->offset + source->size : 0,
	};
	layout->target->parameter_count++;
	if (element->is_char) {
		field = probe_add_field(plan, probe, (struct field){ .name = name, .offset = probe->payload_size });
		field->type = type_pointer_to(&plan->arena, type_qualified(&plan->arena, &type_char, "const"));
		field->format = FORMAT_STRING;
		probe->payload_size += sizeof(uint64_t);
		return;
	}
	field = probe_add_capture(plan, probe, name, DYNAMIC_ARRAY_ROOM);
	field->type = type_array_of(&plan->arena, element, DYNAMIC_ARRAY_ROOM / element->size);
	field->format = FORMAT_DYNAMIC_ARRAY;
}

/* Programs on the events of system calls get the arguments, and none of the data that newer kernels append. */
static bool is_reachable(const struct target *target, const struct tep_format_field *field)
{
	if (field->flags & TEP_FIELD_IS_DYNAMIC && starts_with(target->probe.name, "syscalls:"))
		return false;
	return field->offset >= COMMON_SIZE && field->size > 0;
}

static void add_fields(const struct layout *layout, const struct tep_format *format)
{
	struct arena *arena = &layout->plan->arena;
	cleanup_vec vec(const struct tep_format_field *) sources = { 0 };
	cleanup_vec vec(struct member) members = { 0 };
	struct target *target = layout->target;

	for (const struct tep_format_field *field = format->fields; field; field = field->next) {
		if (!is_reachable(target, field))
			continue;
		vec_push(&sources, field);
		vec_push(&members, { .name = arena_strdup(arena, field->name), .type = fixed_type(layout, field) });
		layout->record->size = MAX(layout->record->size, (uint32_t)(field->offset + field->size));
	}
	layout->record->dynamic = arena_alloc(arena, sources.count * sizeof(struct dynamic_field));
	target->probe.payload_size = ROUND_UP(payload_offset(layout->record->size), 8);
	for (size_t i = 0; i < sources.count; i++) {
		if (sources.items[i]->flags & TEP_FIELD_IS_DYNAMIC)
			add_dynamic_field(layout, sources.items[i], members.items[i].name);
		else
			layout_parameter(layout->plan, target, (struct members){ members.items, members.count }, i,
					 payload_offset(sources.items[i]->offset));
	}
	layout_strings(layout->plan, target);
}

struct error *tracepoint_lay_out(struct plan *plan, struct target *target, const char *format, struct table *types)
{
	struct layout layout = { plan, target, types, arena_new(&plan->arena, struct tracepoint_record) };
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
		target->detail = layout.record;
		add_fields(&layout, &event->format);
	}
	tep_free(parser);
	return error;
}

/* Leaves the address of the data in r3. */
static void locate(const struct dynamic_field *dynamic, struct assembler *out)
{
	asm_load(out, 8, BPF_REG_3, REG_CALL, in_payload(RECORD_ADDRESS));
	asm_load(out, 2, BPF_REG_1, REG_CALL, in_payload(payload_offset(dynamic->locator)));
	asm_alu(out, BPF_ADD, BPF_REG_3, BPF_REG_1);
	asm_alu_imm(out, BPF_ADD, BPF_REG_3, (int32_t)dynamic->base);
}

static void load_length(const struct dynamic_field *dynamic, struct assembler *out)
{
	asm_load(out, 2, BPF_REG_2, REG_CALL, in_payload(payload_offset(dynamic->locator) + 2));
}

static void gather_string(const struct dynamic_field *dynamic, const struct field *field, struct assembler *out)
{
	label_id has_text = asm_label(out);

	locate(dynamic, out);
	load_length(dynamic, out);
	asm_jump_if_imm(out, BPF_JNE, BPF_REG_2, 0, has_text);
	/* Without even a NUL it would read as the next field's text. Its length of zero is an empty string. */
	asm_load(out, 8, BPF_REG_3, REG_CALL, in_payload(RECORD_ADDRESS));
	asm_alu_imm(out, BPF_ADD, BPF_REG_3, (int32_t)dynamic->locator + 2);
	asm_bind(out, has_text);
	asm_store(out, 8, REG_CALL, in_payload(field->offset), BPF_REG_3);
}

static void gather_array(const struct dynamic_field *dynamic, const struct field *field, struct assembler *out)
{
	label_id fits = asm_label(out);

	/* A read that fails clears the room, so a filter sees zeros past the end, not an earlier event. */
	asm_constant(out, BPF_REG_3, 0);
	gather_memory(out, field->capture_room, field->offset);
	locate(dynamic, out);
	load_length(dynamic, out);
	asm_store(out, 8, REG_CALL, in_payload(field->capture), BPF_REG_2);
	asm_jump_if_imm(out, BPF_JLE, BPF_REG_2, (int32_t)field->capture_room, fits);
	asm_constant(out, BPF_REG_2, field->capture_room);
	asm_bind(out, fits);
	asm_address(out, BPF_REG_1, REG_CALL, in_payload(field->offset));
	asm_call(out, BPF_FUNC_probe_read_kernel);
}

void gather_tracepoint_record(const struct target *target, struct assembler *out)
{
	const struct tracepoint_record *record = target->detail;

	asm_store(out, 8, REG_CALL, in_payload(RECORD_ADDRESS), REG_CONTEXT);
	asm_address(out, BPF_REG_3, REG_CONTEXT, COMMON_SIZE);
	gather_memory(out, record->size - COMMON_SIZE, ARGUMENTS_OFFSET);
	for (size_t i = 0; i < record->dynamic_count; i++) {
		const struct field *field = &target->probe.fields[record->dynamic[i].field];

		(field->format == FORMAT_STRING ? gather_string : gather_array)(&record->dynamic[i], field, out);
	}
}
