#include "match/layout.h"

#include <linux/bpf.h>

#include "abi/record.h"
#include "base/text.h"
#include "expr/expr.h"
#include "host/kernel/types.h"
#include "match/matchers.h"
#include "type/print.h"

static bool mentions_any(const char *name, const char *const *words)
{
	for (; name && *words; words++)
		if (strstr(name, *words))
			return true;
	return false;
}

static bool points_to_chars(const struct type *type)
{
	return type->kind == TYPE_POINTER && type->target->is_char;
}

/* A buffer that is being filled, or that comes with a length, need not end in a NUL and stays a pointer. */
static bool is_string_parameter(struct members parameters, size_t index)
{
	static const char *const lengths[] = { "len", "count", "size", "bytes", "cnt", NULL };
	static const char *const texts[] = { "name", "path", "str", "fmt", "type", NULL };
	const struct member *parameter = &parameters.items[index];
	const struct member *next = index + 1 < parameters.count ? parameter + 1 : NULL;
	bool sounds_like_text = mentions_any(parameter->name, texts);

	if (!points_to_chars(parameter->type))
		return false;
	if (next && next->type->kind == TYPE_INT && mentions_any(next->name, lengths))
		return false;
	return parameter->type->target->is_const || sounds_like_text;
}

static enum field_format number_format(const struct type *type, const char *name)
{
	return type->kind == TYPE_INT && type->size <= 8 && value_prefers_hex(type, name) ? FORMAT_HEX : FORMAT_BY_TYPE;
}

static enum field_format result_format(const struct match *match, const struct type *type)
{
	const struct program *program = match->program;

	if (program && match->btf_id == program->functions[0].btf_id && type->size == 4) {
		if (program->type == BPF_PROG_TYPE_XDP)
			return FORMAT_XDP_VERDICT;
		if (program->type == BPF_PROG_TYPE_SCHED_CLS || program->type == BPF_PROG_TYPE_SCHED_ACT)
			return FORMAT_TC_VERDICT;
	}
	return points_to_chars(type) && type->target->is_const ? FORMAT_STRING : number_format(type, NULL);
}

const struct type *raw_prototype(void)
{
	static const struct member registers[ARGUMENT_REGISTERS] = {
		{ .type = &type_register }, { .type = &type_register }, { .type = &type_register },
		{ .type = &type_register }, { .type = &type_register }, { .type = &type_register },
	};
	static const struct type prototype = {
		.kind = TYPE_FUNCTION,
		.name = "unknown",
		.target = &type_register,
		.members = { registers, ARGUMENT_REGISTERS },
	};

	return &prototype;
}

const struct type *type_spelt(struct matches *matches, struct type_library *library, const char *name,
			      struct table *cache)
{
	uint64_t key = hash_string(name) ^ (uintptr_t)library;
	const struct type *type = table_get(cache, key);

	if (!type) {
		struct expr_scope scope = { .types = { library } };
		struct expression cast = { 0 };
		/* A struct cannot be cast to, but a pointer to it can. */
		const char *text = arena_printf(&matches->arena, "(%s *)0", name);
		struct error *error = kernel_types(matches->host, NULL, &scope.types[1])
					      ?: expr_compile(text, &scope, USE_VALUE, &matches->arena, &cast);

		type = error ? &type_void : cast.type->target;
		/* A cast drops the qualifier, which tells a string that is read from a buffer that is filled. */
		if (!error && starts_with(name, "const ") && type->kind == TYPE_POINTER &&
		    type->target->kind != TYPE_POINTER)
			type = type_pointer_to(&matches->arena, type_qualified(&matches->arena, type->target, "const"));
		error_free(error);
		table_put(cache, key, (void *)type);
	}
	return type->kind == TYPE_VOID ? NULL : type;
}

struct field *probe_add_field(struct arena *arena, struct probe *probe, struct field field)
{
	/* The room doubles at each power of two. */
	if (!(probe->field_count & (probe->field_count - 1))) {
		struct field *fields = arena_alloc(arena, MAX(2 * probe->field_count, 1) * sizeof(*fields));

		for (size_t i = 0; i < probe->field_count; i++)
			fields[i] = probe->fields[i];
		probe->fields = fields;
	}
	probe->fields[probe->field_count] = field;
	return &probe->fields[probe->field_count++];
}

struct field *probe_add_capture(struct arena *arena, struct probe *probe, const char *name, uint32_t size)
{
	struct field *field = probe_add_field(
		arena, probe,
		(struct field){ .name = name, .capture = probe->payload_size, .capture_room = MAX(size, 1) });

	field->offset = field->capture + sizeof(struct capture);
	probe->payload_size = field->offset + ROUND_UP(field->capture_room, 8);
	return field;
}

void layout_strings(struct matches *matches, struct match *match)
{
	struct probe *probe = &match->probe;

	for (struct field *field = probe->fields; field < probe->fields + probe->field_count; field++) {
		if (field->format == FORMAT_STRING && !matches->request.reads_strings)
			field->format = FORMAT_BY_TYPE;
		if (field->format != FORMAT_STRING)
			continue;
		field->capture = probe->payload_size;
		field->capture_room = STRING_ROOM;
		probe->payload_size += sizeof(struct capture) + STRING_ROOM;
	}
	if (probe->payload_size > PAYLOAD_MAX)
		match_refuse(matches, match, "its arguments take more than %d bytes", PAYLOAD_MAX);
}

void layout_parameter(struct matches *matches, struct match *match, struct members parameters, size_t index,
		      uint32_t offset)
{
	const struct member *parameter = &parameters.items[index];
	bool is_path = match->probe.kind == PROBE_SYSCALL && points_to_chars(parameter->type) &&
		       strstr(parameter->name, "path");

	probe_add_field(&matches->arena, &match->probe,
			(struct field){
				.name = parameter->name ?: arena_printf(&matches->arena, "arg%zu", index),
				.type = parameter->type,
				.format = is_path || is_string_parameter(parameters, index)
						  ? FORMAT_STRING
						  : number_format(parameter->type, parameter->name),
				.offset = offset,
			});
	match->parameter_count++;
}

static void layout_argument(struct matches *matches, struct match *match, struct members parameters, size_t index)
{
	const struct pieces *pieces = &match->locations[index].pieces;
	struct probe *probe = &match->probe;

	layout_parameter(matches, match, parameters, index, probe->payload_size);
	if (pieces->count && pieces->items[0].home < PIECE_CONSTANT) {
		probe->fields[index].format = pieces->items[0].home ? FORMAT_OUT_OF_REACH : FORMAT_OPTIMIZED_OUT;
		probe->fields[index].type = &type_void;
		return;
	}
	probe->payload_size += 8 * match->locations[index].words;
}

void layout_planned(struct matches *matches, struct match *match, const struct argument_plan *plan)
{
	const struct type *prototype = match->prototype ?: raw_prototype();
	struct members parameters = type_members(prototype);
	struct probe *probe = &match->probe;
	struct field *result;

	match->locations = plan->locations;
	match->result_home = plan->result_home;
	match->result_pieces = plan->result;
	probe->payload_size = ARGUMENTS_OFFSET;
	for (size_t i = 0; i < parameters.count; i++)
		layout_argument(matches, match, parameters, i);
	if (plan->result_home != RESULT_NONE && plan->result_home != RESULT_UNREACHABLE) {
		result = probe_add_field(
			&matches->arena, probe,
			(struct field){ .name = "retval", .type = prototype->target, .role = FIELD_RESULT });
		result->format = result_format(match, prototype->target);
		if (plan->result_home != RESULT_IN_REGISTERS) {
			result->offset = probe->payload_size;
			probe->payload_size += ROUND_UP(result->type->size, 8);
		}
	}
	layout_strings(matches, match);
}

void layout_function(struct matches *matches, struct match *match)
{
	const struct argument_plan plan = arguments_by_abi(match->prototype ?: raw_prototype(), &matches->arena);

	layout_planned(matches, match, &plan);
}
