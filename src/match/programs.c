/* -p: loaded BPF programs and their subprograms. */
#include "base/text.h"
#include "host/features.h"
#include "host/kernel/types.h"
#include "match/layout.h"
#include "match/matchers.h"

static void check_tail_calls(struct matches *matches, struct match *match, bool is_main)
{
	const struct program *program = match->program;

	if (is_main && program_is_tail_called(matches->host, program))
		log_notice(matches->host->log,
			   "%s is in a tail-call map: a tail call jumps past its hook, so those runs never fire; trace "
			   "the program that makes the call",
			   program->name);
	if (!is_main && program->makes_tail_calls && feature_lack(matches->host, FEATURE_TAIL_CALL_SAFE_TRAMPOLINE))
		match_refuse(
			matches, match,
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
static const struct type *with_kernel_contexts(struct matches *matches, const struct type *prototype)
{
	struct members declared = type_members(prototype);
	struct member *parameters = arena_memdup(&matches->arena, declared.items, declared.count * sizeof(*parameters));
	const struct type *contexts = kernel_type(matches->host, "struct bpf_ctx_convert");

	for (size_t i = 0; contexts && i < declared.count; i++) {
		const struct type *type = parameters[i].type;
		const struct type *real =
			type->kind == TYPE_POINTER ? real_context(type_members(contexts), type->target) : NULL;

		if (real)
			parameters[i].type = type_pointer_to(&matches->arena, real);
	}
	return type_function(&matches->arena, prototype->target, (struct members){ parameters, declared.count },
			     prototype->is_variadic);
}

struct match *match_add_program_function(struct matches *matches, const struct program_function *function, bool is_main)
{
	const struct program *program = function->program;
	struct match *match = match_add(matches, PROBE_BPF_FUNCTION, function->symbol.name, function->symbol.start);

	match->program = program;
	match->btf_id = function->btf_id;
	match->types = function->types;
	match->prototype = function->prototype ? with_kernel_contexts(matches, function->prototype) : NULL;
	if (!function->prototype)
		match_refuse(matches, match,
			     "program %u was loaded without BTF, which a hook needs; compile it with -g", program->id);
	layout_function(matches, match);
	check_tail_calls(matches, match, is_main);
	vec_each (other, &matches->all)
		if (*other != match && (*other)->program && text_equal((*other)->probe.name, match->probe.name))
			(*other)->probe.has_namesake = match->probe.has_namesake = true;
	return match;
}

struct error *match_programs(struct matches *matches, const char *word, struct table *seen)
{
	cleanup_vec program_function_vec functions = { 0 };
	struct error *error = programs_select(matches->host, word, &functions);

	if (error)
		return error;
	vec_each (each, &functions) {
		const struct program_function *function = *each;

		if (!glob_match_any(&matches->request.words->excluded, function->symbol.name) &&
		    !table_get(seen, (uintptr_t)function))
			table_put(seen, (uintptr_t)function,
				  match_add_program_function(matches, function,
							     function == function->program->functions));
	}
	return NULL;
}
