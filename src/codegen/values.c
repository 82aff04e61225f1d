#include "codegen/values.h"

#include "abi/hook.h"
#include "codegen/gather.h"
#include "host/kernel/types.h"
#include "match/layout.h"

typedef vec(struct expr_variable) variable_vec;

static void list_variables(struct captures *captures, const struct match *match, variable_vec *variables)
{
	const struct field *result = probe_result(&match->probe);

	for (size_t i = 0; i < match->parameter_count; i++) {
		const struct field *field = &match->probe.fields[i];

		vec_push(variables, { field->name, field->type, in_payload(field->offset), NEEDS_ARGUMENTS });
	}
	for (size_t i = 0; i < match->parameter_count; i++)
		vec_push(variables, variables->items[i])->name = arena_printf(&captures->arena, "arg%zu", i);
	if (result)
		vec_push(variables, { "retval", result->type, in_payload(result->offset), NEEDS_EXIT });
}

static int32_t find_comm(struct type_library *kernel)
{
	const struct type *task = type_library_find(kernel, "struct task_struct");
	struct member comm;

	return task && type_find_member(task, "comm", &comm) && comm.bit_offset % 64 == 0 ? comm.bit_offset / 8 : 0;
}

struct error *match_compile(struct captures *captures, const struct match *match, const char *text, enum expr_use use,
			    struct expression *expression)
{
	cleanup_vec variable_vec variables = { 0 };
	struct expr_scope scope = { .types = { match->types } };
	struct error *error = kernel_types(captures->host, NULL, &scope.types[1]);

	list_variables(captures, match, &variables);
	scope.variables = variables.items;
	scope.variable_count = variables.count;
	error = error ?: expr_compile(text, &scope, use, &captures->arena, expression);
	if (!error && !captures->comm_in_task)
		captures->comm_in_task = find_comm(scope.types[1]);
	if (error || !waits_for_exit(expression))
		return error;
	if (match->is_hit)
		return error_usage("'%s' needs the end of a call, and a tracepoint has none", text);
	if (captures->request->mode == MODE_ENTRY)
		return error_fix(error_usage("'%s' needs the end of the call, which -m entry does not see", text),
				 "use -m exit or -m both");
	return NULL;
}

struct field *probe_add_value(struct captures *captures, struct probe *probe, const struct expression *value)
{
	static const enum field_format formats[] = {
		[DISPLAY_BY_TYPE] = FORMAT_BY_TYPE, [DISPLAY_HEX] = FORMAT_SHOWN_AS_HEX,
		[DISPLAY_IP4] = FORMAT_IP4,	    [DISPLAY_IP6] = FORMAT_IP6,
		[DISPLAY_MAC] = FORMAT_MAC,	    [DISPLAY_SYMBOL] = FORMAT_SYMBOL,
	};
	bool is_string = value->shape == SHAPE_STRING;
	/* A string that fills its room counts as cut, so a limited one gets room to spare. */
	uint32_t string_room = value->string_limit ? MIN(value->string_limit + 2, EXPR_OBJECT_MAX) : STRING_ROOM;
	struct field *field = probe_add_capture(&captures->arena, probe, value->text,
						is_string ? string_room : MAX(value->type->size, 8));

	field->type = value->type;
	field->format = is_string ? FORMAT_STRING : formats[value->display];
	if (is_string) {
		field->offset = probe->payload_size;
		probe->payload_size += sizeof(uint64_t);
	}
	return field;
}

static void add_value(struct captures *captures, struct capture_plan *capture, const struct expression *value,
		      enum field_role role)
{
	capture->values[capture->value_count++] = (struct planned_value){ *value, capture->probe.field_count };
	probe_add_value(captures, &capture->probe, value)->role = role;
}

static struct error *plan_filters(struct captures *captures, const struct match *match, struct capture_plan *capture)
{
	capture->filters =
		arena_alloc(&captures->arena, (captures->request->filters.count + 1) * sizeof(*capture->filters));
	if (match->implied_filter) {
		struct error *error = match_compile(captures, match, match->implied_filter, USE_CONDITION,
						    &capture->filters[capture->filter_count++]);

		if (error)
			return error;
		capture->needs_arguments = true;
	}
	vec_each (text, &captures->request->filters) {
		struct expression *filter = &capture->filters[capture->filter_count++];
		struct error *error = match_compile(captures, match, *text, USE_CONDITION, filter);

		if (error)
			return error_wrap(error, "--filter");
		capture->needs_arguments |= filter->needs & NEEDS_ARGUMENTS;
		capture->needs_entry |= reads_memory_at_entry(filter) || filter->needs & NEEDS_DURATION;
		capture->filters_at_exit |= waits_for_exit(filter);
	}
	return NULL;
}

static struct error *plan_implied_values(struct captures *captures, const struct match *match,
					 struct capture_plan *capture)
{
	for (const char *const *text = match->implied_values; text && *text; text++) {
		struct expression value;
		struct error *error = match_compile(captures, match, *text, USE_VALUE, &value);

		if (error)
			return error;
		add_value(captures, capture, &value, FIELD_ENTRY_VALUE);
		if (captures->request->mode != MODE_ENTRY)
			add_value(captures, capture, &value, FIELD_EXIT_VALUE);
	}
	return NULL;
}

struct error *values_plan(struct captures *captures, const struct match *match, struct capture_plan *capture)
{
	const struct capture_request *request = captures->request;
	size_t count = request->values.count;
	struct error *error;

	for (const char *const *text = match->implied_values; text && *text; text++)
		count++;
	capture->values = arena_alloc(&captures->arena, 2 * count * sizeof(*capture->values));
	error = plan_filters(captures, match, capture) ?: plan_implied_values(captures, match, capture);
	if (error)
		return error;
	vec_each (text, &request->values) {
		struct expression value;

		error = match_compile(captures, match, *text, USE_VALUE, &value);
		if (error)
			return error_wrap(error, "--output-arg");
		capture->needs_entry |= value.needs & NEEDS_DURATION;
		if ((request->mode != MODE_EXIT || match->is_hit) && !waits_for_exit(&value))
			add_value(captures, capture, &value, FIELD_ENTRY_VALUE);
		if (request->mode != MODE_ENTRY && !match->is_hit)
			add_value(captures, capture, &value, FIELD_EXIT_VALUE);
	}
	if (capture->probe.payload_size > PAYLOAD_MAX)
		return error_usage("the values of one event take %u bytes, and at most %d fit",
				   capture->probe.payload_size, PAYLOAD_MAX);
	return NULL;
}

void generate_filters(const struct target *target, enum stage stage, label_id drop, struct emitter *emitter)
{
	struct assembler *out = emitter->out;
	label_id keep = asm_label(out);

	if (!target->capture->filter_count)
		return;
	emitter->failed = asm_label(out);
	for (const struct expression *filter = target->capture->filters;
	     filter < target->capture->filters + target->capture->filter_count; filter++) {
		if (is_due(filter, stage))
			emit_unless(emitter, filter->root, drop);
	}
	asm_jump(out, keep);
	asm_bind(out, emitter->failed);
	generate_count(out, offsetof(struct shared_state, filter_errors));
	asm_jump(out, drop);
	asm_bind(out, keep);
}

void generate_value(const struct expression *value, const struct field *field, struct emitter *emitter)
{
	struct assembler *out = emitter->out;
	int32_t status = in_payload(field->capture), bytes = status + (int32_t)sizeof(struct capture);
	label_id done = asm_label(out);

	emitter->failed = asm_label(out);
	if (value->shape == SHAPE_OBJECT) {
		emit_object(emitter, value->root, bytes, value->type->size);
	} else {
		emit_value(emitter, value->root);
		asm_store(out, 8, REG_CALL, in_payload(field->offset), BPF_REG_0);
	}
	if (value->shape == SHAPE_STRING) {
		asm_alu(out, BPF_MOV, BPF_REG_3, BPF_REG_0);
		emit_read(out, bytes, field->capture_room - !!value->string_limit, true);
	} else if (value->shape == SHAPE_SCALAR) {
		asm_constant(out, BPF_REG_0, 0);
	}
	asm_jump(out, done);
	asm_bind(out, emitter->failed);
	asm_constant(out, BPF_REG_0, (uint64_t)CAPTURE_NOT_EVALUATED);
	asm_bind(out, done);
	asm_store(out, 8, REG_CALL, status, BPF_REG_0);
}
