#include "match/user_runtimes.h"

#include "abi/record.h"
#include "base/text.h"
#include "host/kernel/types.h"
#include "host/provider.h"
#include "match/layout.h"
#include "match/user_code.h"
#include "type/errno.h"

#define GO_STACK_CHECK_INSTRUCTIONS 6

bool object_is_go(struct host *host, const struct user_object *object)
{
	return user_object_has_section(host, object, ".go.buildinfo") ||
	       user_object_has_section(host, object, ".note.go.buildid");
}

bool function_is_go(struct host *host, const struct symbol *symbol)
{
	const struct user_object *object = user_object_at(host, symbol->start);

	/* Only a Go with two conventions marks the functions of the older one. */
	return strchr(symbol->name, '.') && !ends_with(symbol->name, ".abi0") && object_is_go(host, object) &&
	       !user_signature(host, symbol).is_c_family && user_import(host, object, "runtime.goexit.abi0");
}

/* The first call from an instruction on whose callee's name begins so; or NULL. It looks no further than `calls`. */
static const struct instruction *find_call(struct host *host, const struct function *function, size_t first,
					   size_t calls, const char *prefix)
{
	for (size_t i = first; i < function->instructions.count && calls; i++) {
		const struct instruction *instruction = &function->instructions.items[i];
		const struct symbol *callee =
			instruction->flow == FLOW_REL_CALL ? user_symbol_at(host, instruction->target) : NULL;

		if (callee && starts_with(callee->name, prefix))
			return instruction;
		calls -= instruction_is_call(instruction);
	}
	return NULL;
}

uint64_t go_entry(struct host *host, const struct symbol *symbol)
{
	cleanup(function_free) struct function function = { 0 };
	uint64_t entry = symbol->start;

	error_free(user_function_decode(host, symbol, &function));
	for (size_t i = 0; i < MIN(function.instructions.count, GO_STACK_CHECK_INSTRUCTIONS); i++) {
		const struct instruction *jump = &function.instructions.items[i];
		const struct effects effects = instruction_effects(function_bytes(&function, jump), jump->size);

		if (effects.operation == OPERATION_PUSH ||
		    (effects.operation == OPERATION_ADD && effects.target.base == arch.stack_pointer))
			break;
		if (jump->flow == FLOW_JCC &&
		    find_call(host, &function, function_find(&function, jump->target), 1, "runtime.morestack"))
			entry = instruction_end(jump);
	}
	return entry;
}

bool object_is_cpp(struct host *host, const struct user_object *object)
{
	struct symbol_list functions = user_functions(host, object);

	for (size_t i = 0; i < functions.count; i++)
		if (starts_with(functions.items[i].name, "_Z") || starts_with(functions.items[i].name, "__cxa_throw"))
			return true;
	return false;
}

static void add_catch_site(struct matches *matches, struct catch_site site)
{
	vec_each (known, &matches->catch_sites)
		if (known->location == site.location)
			return;
	vec_push(&matches->catch_sites, site);
}

void find_catch_sites(struct matches *matches, const struct user_object *object)
{
	struct host *host = matches->host;
	const struct symbol *catcher =
		object_is_cpp(host, object) ? user_import(host, object, "__cxa_begin_catch") : NULL;
	const struct symbol *thrower = catcher ? user_import(host, object, "__cxa_throw") : NULL;
	cleanup(function_free) struct function function = { 0 };
	const struct instruction *giving_up;

	if (catcher)
		add_catch_site(matches, (struct catch_site){ catcher->start, false });
	if (thrower)
		error_free(user_function_decode(host, thrower, &function));
	/* The thrower catches an exception itself if nobody else will, and ends the program. */
	giving_up = find_call(host, &function, 0, SIZE_MAX, "__cxa_begin_catch");
	if (giving_up)
		add_catch_site(matches, (struct catch_site){ giving_up->address, true });
}

void layout_errno(struct matches *matches, struct match *match)
{
	const struct field *result = probe_result(&match->probe);
	const struct type *task =
		result && type_can_hold_errno(result->type) ? kernel_type(matches->host, "struct task_struct") : NULL;
	struct member thread, pointer;

	if (!task || !type_find_member(task, "thread", &thread) ||
	    !type_find_member(thread.type, arch.thread_pointer_name, &pointer) ||
	    !user_errno_way(matches->host, user_object_at(matches->host, match->probe.address), &match->errno_way))
		return;
	match->thread_pointer_in_task = (thread.bit_offset + pointer.bit_offset) / 8;
	probe_add_field(
		&matches->arena, &match->probe,
		(struct field){ "errno",
				type_array_of(&matches->arena, type_integer(1, false), sizeof(struct captured_errno)),
				FIELD_ERRNO, .offset = match->probe.payload_size });
	match->probe.payload_size += sizeof(struct captured_errno);
}
