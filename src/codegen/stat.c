#include "codegen/stat.h"

#include "base/text.h"
#include "codegen/gather.h"
#include "codegen/values.h"
#include "match/layout.h"
#include "type/errno.h"

#define KEY_SIZE_MAX 2048

static void note_needs(struct capture_plan *capture, const struct expression *expression)
{
	capture->needs_entry |= reads_memory_at_entry(expression) || expression->needs & NEEDS_DURATION;
	capture->needs_exit |= waits_for_exit(expression);
	capture->needs_arguments |= expression->needs & NEEDS_ARGUMENTS;
}

/* A table by pid is one by process, even if some of its calls, such as kill(), have a parameter of that name. */
static const char *key_text(struct captures *captures, const struct match *match, const char *key)
{
	static const char *const of_task[] = { "pid", "tid", "uid", "cpu", "comm" };

	for (size_t i = 0; !match->is_hit && match->probe.kind != PROBE_WAIT && i < COUNT_OF(of_task); i++)
		if (text_equal(key, of_task[i]))
			return arena_printf(&captures->arena, "$%s", key);
	return key;
}

struct error *stat_compile(struct captures *captures, const struct match *match, struct capture_plan *capture)
{
	const struct capture_request *request = captures->request;
	struct error *error;

	capture->measures = arena_alloc(&captures->arena, MEASURES_MAX * sizeof(*capture->measures));
	capture->keys = arena_alloc(&captures->arena, request->keys.count * sizeof(*capture->keys));
	for (size_t i = 0; i < request->keys.count; i++) {
		if (text_equal(request->keys.items[i], "stack"))
			continue;
		error = match_compile(captures, match, key_text(captures, match, request->keys.items[i]), USE_VALUE,
				      &capture->keys[i].expression);
		if (error)
			return error_wrap(error, "--by");
		capture->keys[i].expression.text = request->keys.items[i];
		note_needs(capture, &capture->keys[i].expression);
	}
	for (size_t i = 0; i < captures->stat.measure_count; i++) {
		const struct measure_spec *measure = &captures->stat.measures[i];

		error = match_compile(captures, match, measure->expression, USE_NUMBER, &capture->measures[i]);
		if (error)
			return error_wrap(error, measure->has_histogram ? "--hist" : "--sum");
		note_needs(capture, &capture->measures[i]);
	}
	return NULL;
}

/* Returns the size of its area. */
static uint32_t add_keys(struct captures *captures, struct capture_plan *capture)
{
	struct probe *probe = &capture->probe;

	capture->area = probe->payload_size;
	probe->payload_size += sizeof(struct stat_area);
	for (size_t i = 0; i < captures->request->keys.count; i++) {
		struct planned_value *key = &capture->keys[i];
		struct field *field;

		key->field = probe->field_count;
		if (key->expression.root) {
			field = probe_add_value(captures, probe, &key->expression);
		} else {
			field = probe_add_capture(&captures->arena, probe, "stack", KEY_STACK_MAX * sizeof(uint64_t));
			field->type = &type_void;
			field->format = FORMAT_STACK;
		}
		field->role = FIELD_KEY;
	}
	return probe->payload_size - capture->area;
}

static void lay_out_row(struct stat_spec *spec)
{
	spec->row_size = sizeof(struct stat_row);
	for (struct measure_spec *measure = spec->measures; measure < spec->measures + spec->measure_count; measure++) {
		measure->offset = spec->row_size;
		spec->row_size += sizeof(struct stat_measure);
		if (measure->has_histogram)
			spec->row_size += (measure->is_signed ? 2 : 1) * BUCKETS_PER_SIGN * sizeof(uint32_t);
	}
}

struct error *stat_lay_out(struct captures *captures, const target_vec *targets)
{
	struct stat_spec *spec = &captures->stat;
	bool needs_exit = spec->counts_errors || spec->keeps_exemplars;

	for (size_t index = 0; index < targets->count; index++) {
		struct capture_plan *capture = &captures->plans[index];
		uint32_t size;

		if (targets->items[index]->skipped)
			continue;
		size = add_keys(captures, capture);
		spec->area_size = MAX(spec->area_size, size);
		needs_exit |= capture->needs_exit || capture->filters_at_exit;
		for (size_t i = 0; i < spec->measure_count; i++)
			spec->measures[i].is_signed |= capture->measures[i].type->is_signed;
	}
	if (spec->area_size > KEY_SIZE_MAX)
		return error_fix(error_usage("the keys of --by take %u bytes, and at most %d fit", spec->area_size,
					     KEY_SIZE_MAX),
				 "group by members rather than a whole struct, or limit strings with str(p, n)");
	for (size_t index = 0; index < targets->count; index++)
		if (!targets->items[index]->skipped)
			captures->plans[index].probe.payload_size = captures->plans[index].area + spec->area_size;
	lay_out_row(spec);
	/* A count alone needs only the cheaper hook, and then includes calls that never return. */
	if (!needs_exit)
		captures->mode = MODE_ENTRY;
	return NULL;
}

static void generate_stack_key(const struct field *field, struct assembler *out)
{
	asm_alu(out, BPF_MOV, BPF_REG_1, REG_CONTEXT);
	asm_address(out, BPF_REG_2, REG_CALL, in_payload(field->offset));
	asm_constant(out, BPF_REG_3, field->capture_room);
	asm_constant(out, BPF_REG_4, 0);
	asm_call(out, BPF_FUNC_get_stack);
	asm_store(out, 8, REG_CALL, in_payload(field->capture), BPF_REG_0);
}

static void generate_key(const struct expression *key, const struct field *field, struct emitter *emitter)
{
	struct assembler *out = emitter->out;
	label_id is_null = asm_label(out);

	if (!key->root) {
		generate_stack_key(field, out);
		return;
	}
	generate_value(key, field, emitter);
	if (key->shape != SHAPE_STRING)
		return;
	/* Equal strings are one key wherever they are, so of the address only whether it is NULL stays. */
	asm_load(out, 8, BPF_REG_0, REG_CALL, in_payload(field->offset));
	asm_jump_if_imm(out, BPF_JEQ, BPF_REG_0, 0, is_null);
	asm_store_imm(out, 8, REG_CALL, in_payload(field->offset), 1);
	asm_bind(out, is_null);
}

static void generate_measure(const struct expression *measure, int32_t area, int index, struct emitter *emitter)
{
	int32_t unreadable = area + (int32_t)offsetof(struct stat_area, unreadable);
	struct assembler *out = emitter->out;
	label_id done = asm_label(out);

	emitter->failed = asm_label(out);
	emit_value(emitter, measure->root);
	asm_store(out, 8, REG_CALL, area + 8 * index, BPF_REG_0);
	asm_jump(out, done);
	asm_bind(out, emitter->failed);
	asm_load(out, 2, BPF_REG_0, REG_CALL, unreadable);
	asm_alu_imm(out, BPF_OR, BPF_REG_0, 1 << index);
	asm_store(out, 2, REG_CALL, unreadable, BPF_REG_0);
	asm_bind(out, done);
}

static void generate_failed(const struct target *target, int32_t area, struct assembler *out)
{
	const struct field *result = probe_result(&target->capture->probe);
	label_id succeeded = asm_label(out);

	if (!result || !type_can_hold_errno(result->type))
		return;
	generate_errno(result, succeeded, out);
	asm_store_imm(out, 2, REG_CALL, area + (int32_t)offsetof(struct stat_area, failed), 1);
	asm_bind(out, succeeded);
}

void generate_stat(const struct captures *captures, const struct target *target, enum stage stage,
		   struct emitter *emitter)
{
	const struct capture_plan *capture = target->capture;
	int32_t area = in_payload(capture->area);

	/* Keys are compared as bytes. */
	for (uint32_t at = offsetof(struct stat_area, unreadable);
	     stage != STAGE_PAIRED_EXIT && at < captures->stat.area_size; at += 8)
		asm_store_imm(emitter->out, 8, REG_CALL, area + (int32_t)at, 0);
	for (const struct planned_value *key = capture->keys; key < capture->keys + captures->request->keys.count;
	     key++)
		if (is_due(&key->expression, stage))
			generate_key(&key->expression, &target->capture->probe.fields[key->field], emitter);
	for (size_t i = 0; i < captures->stat.measure_count; i++)
		if (is_due(&capture->measures[i], stage))
			generate_measure(&capture->measures[i], area, (int)i, emitter);
	if (captures->stat.counts_errors && stage_is_exit(stage))
		generate_failed(target, area, emitter->out);
}
