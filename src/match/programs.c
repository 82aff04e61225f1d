/* -p: loaded BPF programs and their subprograms. */
#include "base/text.h"
#include "host/features.h"
#include "host/kernel/types.h"
#include "match/layout.h"
#include "match/matchers.h"

static void check_tail_calls(struct plan *plan, struct target *target, bool is_main)
{
	const struct program *program = target->program;

	if (is_main && program_is_tail_called(plan->host, program))
		log_notice(plan->host->log,
			   "%s is in a tail-call map: a tail call jumps past its hook, so those runs never fire; trace "
			   "the program that makes the call",
			   program->name);
	if (!is_main && program->makes_tail_calls && feature_lack(plan->host, FEATURE_TAIL_CALL_SAFE_TRAMPOLINE))
		target_skip(
			plan, target,
			"%s makes tail calls, and on this kernel a hook on its subprogram can make it loop forever; "
			"trace the main function",
			program->name);
}

/* The kernel lists each context that programs declare, followed by what they are really given. */
static const struct type *real_context(struct members pairs, const struct type *declared)
{
	for (size_t i = 0; declared->tag && i + 1 < pairs.count; i += 2)
		if (text_equal(pairs.items[i].type->tag, declared->tag))
			return pairs.items[i + 1].type;
	return NULL;
}

/* The verifier rewrites a program's accesses to struct xdp_md and the like. Read as declared, they would be wrong. */
static const struct type *with_kernel_contexts(struct plan *plan, const struct type *prototype)
{
	struct members declared = type_members(prototype);
	struct member *parameters = arena_memdup(&plan->arena, declared.items, declared.count * sizeof(*parameters));
	const struct type *contexts = kernel_type(plan->host, "struct bpf_ctx_convert");

	for (size_t i = 0; contexts && i < declared.count; i++) {
		const struct type *type = parameters[i].type;
		const struct type *real =
			type->kind == TYPE_POINTER ? real_context(type_members(contexts), type->target) : NULL;

		if (real)
			parameters[i].type = type_pointer_to(&plan->arena, real);
	}
	return type_function(&plan->arena, prototype->target, (struct members){ parameters, declared.count },
			     prototype->is_variadic);
}

struct target *plan_add_program_function(struct plan *plan, const struct program_function *function, bool is_main)
{
	const struct program *program = function->program;
	struct target *target =
		plan_add_target(plan, PROBE_BPF_FUNCTION, function->symbol.name, function->symbol.start);

	target->program = program;
	target->btf_id = function->btf_id;
	target->types = function->types;
	target->prototype = function->prototype ? with_kernel_contexts(plan, function->prototype) : NULL;
	if (!function->prototype)
		target_skip(plan, target, "program %u was loaded without BTF, which a hook needs; compile it with -g",
			    program->id);
	layout_function(plan, target);
	check_tail_calls(plan, target, is_main);
	vec_each (other, &plan->targets)
		if (*other != target && (*other)->program && text_equal((*other)->probe.name, target->probe.name))
			(*other)->probe.has_namesake = target->probe.has_namesake = true;
	return target;
}

struct error *match_programs(struct plan *plan, const char *word, struct table *seen)
{
	cleanup_vec program_function_vec functions = { 0 };
	struct error *error = programs_select(plan->host, word, &functions);

	if (error)
		return error;
	vec_each (each, &functions) {
		const struct program_function *function = *each;

		if (!glob_match_any(&plan->request->excluded, function->symbol.name) &&
		    !table_get(seen, (uintptr_t)function))
			table_put(seen, (uintptr_t)function,
				  plan_add_program_function(plan, function, function == function->program->functions));
	}
	return NULL;
}
