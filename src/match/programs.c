/* -p: loaded BPF programs and their subprograms. */
#include "base/text.h"
#include "host/features.h"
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

struct match *match_add_program_function(struct matches *matches, const struct program_function *function, bool is_main)
{
	const struct program *program = function->program;
	struct match *match = match_add(matches, PROBE_BPF_FUNCTION, function->symbol.name, function->symbol.start);

	match->program = program;
	match->btf_id = function->btf_id;
	match->types = function->types;
	match->prototype = program_real_prototype(matches->host, function, &matches->arena);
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
