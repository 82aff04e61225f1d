/* Finds the programs and functions that a selector names, and says what is near when there are none. */
#include <errno.h>
#include <inttypes.h>
#include <linux/bpf.h>
#include <strings.h>

#include "base/buffer.h"
#include "base/text.h"
#include "host/bpf/program_cache.h"
#include "host/bpf/program_holders.h"
#include "host/bpf/program_selector.h"

#define FUNCTIONS_SHOWN_MAX 8

static const char how_to_list[] = "'lbrtrace list -p \"*\"' shows the loaded programs";

/* A program that was unloaded meanwhile is no error. */
static struct error *add_by_id(struct host *host, uint32_t id, program_vec *programs)
{
	struct program_entry *entry;
	struct error *error = program_entry_by_id(host, id, &entry);

	if (!error)
		vec_push(programs, program_describe(host, entry));
	else if (error->code == ENOENT)
		error_free(take(error));
	return error;
}

static struct error *add_by_pin(struct host *host, const char *path, program_vec *programs)
{
	uint32_t id;
	struct error *error = program_pinned_at(host, path, &id);

	return error ? error : add_by_id(host, id, programs);
}

static struct error *add_by_pid(struct host *host, uint32_t pid, program_vec *programs)
{
	cleanup_vec u64_vec ids = { 0 };
	struct error *error = programs_held_by(host, pid, &ids);

	for (size_t i = 0; !error && i < ids.count; i++)
		error = add_by_id(host, ids.items[i], programs);
	return error;
}

/* Reads a program's BTF only if the kernel's short name leaves the answer open. */
static bool name_matches(struct host *host, struct program_entry *entry, const char *pattern)
{
	const size_t literal = strcspn(pattern, "*?[\\"), kept = BPF_OBJ_NAME_LEN - 1;
	const struct program *program = &entry->program;

	if (has_wildcard(pattern) && program_is_own(program))
		return false;
	if (entry->is_unnamed || (entry->name_may_be_cut && !strncmp(pattern, program->name, MIN(literal, kept))))
		program_describe(host, entry);
	if (glob_match(pattern, program->name))
		return true;
	/* Other tools show the short name, and without BTF it is all there is to compare a long one with. */
	return literal >= kept && !strncmp(pattern, program->name, kept) && (!pattern[kept] || entry->name_may_be_cut);
}

static struct error *add_by_search(struct host *host, const struct program_selector *selector, program_vec *programs)
{
	cleanup_vec program_entry_vec entries = { 0 };
	struct error *error = program_entries(host, &entries);

	if (error)
		return error;
	vec_each (entry, &entries)
		if (selector->kind == SELECT_TAG ? !strcasecmp((*entry)->program.tag, selector->value)
						 : name_matches(host, *entry, selector->value))
			vec_push(programs, program_describe(host, *entry));
	return NULL;
}

static struct error *find_programs(struct host *host, const struct program_selector *selector, program_vec *programs)
{
	switch (selector->kind) {
	case SELECT_ID:
		return add_by_id(host, selector->number, programs);
	case SELECT_PINNED:
		return add_by_pin(host, selector->value, programs);
	case SELECT_PID:
		return add_by_pid(host, selector->number, programs);
	case SELECT_TAG:
	case SELECT_NAME:
		break;
	}
	return add_by_search(host, selector, programs);
}

static void add_functions(const program_vec *programs, const char *pattern, program_function_vec *functions)
{
	vec_each (program, programs)
		for (size_t i = 0; i < (pattern ? (*program)->function_count : 1); i++)
			if (!pattern || glob_match(pattern, (*program)->functions[i].symbol.name))
				vec_push(functions, &(*program)->functions[i]);
}

static struct error *no_such_name(struct host *host, const char *name)
{
	cleanup_vec program_function_vec functions = { 0 };
	cleanup_vec program_vec programs = { 0 };
	struct error *error = programs_list(host, &programs);
	struct nearest nearest = { .wanted = name };

	if (error)
		return error;
	if (text_equal(name, "*"))
		return error_new("no BPF program is loaded");
	error = error_new("no loaded BPF program %s '%s'", has_wildcard(name) ? "matches" : "is named", name);
	add_functions(&programs, name, &functions);
	if (functions.count)
		return error_fix(error, "that is a function, so did you mean %s:%s?", functions.items[0]->program->name,
				 name);
	vec_each (program, &programs)
		nearest_offer(&nearest, (*program)->name);
	return error_suggest(error, &nearest, how_to_list);
}

static struct error *no_such_program(struct host *host, const struct program_selector *selector)
{
	switch (selector->kind) {
	case SELECT_ID:
		return error_fix(error_new("no loaded BPF program has id %" PRIu32, selector->number), how_to_list);
	case SELECT_TAG:
		return error_fix(error_new("no loaded BPF program has tag %s", selector->value), how_to_list);
	case SELECT_PINNED:
		return error_new("the program that was pinned at %s has been unloaded", selector->value);
	case SELECT_PID:
		return error_fix(error_new("process %" PRIu32 " holds no BPF program or link", selector->number),
				 "a loader may close them once they are attached; %s", how_to_list);
	case SELECT_NAME:
		break;
	}
	return no_such_name(host, selector->value);
}

static struct error *no_such_function(const program_vec *programs, const char *pattern)
{
	const struct program *first = programs->items[0];
	cleanup_vec program_function_vec functions = { 0 };
	cleanup_buffer struct buffer names = { 0 };
	struct nearest nearest = { .wanted = pattern };
	struct error *error;

	if (programs->count > 1)
		error = error_new("none of the %zu BPF programs has a function '%s'", programs->count, pattern);
	else
		error = error_new("BPF program %s has no function '%s'", first->name, pattern);
	if (programs->count == 1 && !first->functions[0].btf_id)
		return error_fix(error, "it has no BTF to name its functions: build it with -g");
	add_functions(programs, "*", &functions);
	vec_each (function, &functions)
		nearest_offer(&nearest, (*function)->symbol.name);
	if (nearest.count || programs->count > 1)
		return error_suggest(error, &nearest, "it may have been inlined");
	for (size_t i = 0; i < MIN(functions.count, FUNCTIONS_SHOWN_MAX); i++)
		put_format(&names, "%s%s", i ? ", " : "", functions.items[i]->symbol.name);
	if (functions.count > FUNCTIONS_SHOWN_MAX)
		put_format(&names, " and %zu more", functions.count - FUNCTIONS_SHOWN_MAX);
	return error_fix(error, "it may have been inlined; choose from %s", buffer_text(&names));
}

struct error *programs_select(struct host *host, const char *selector, program_function_vec *functions)
{
	cleanup(arena_free) struct arena arena = { 0 };
	cleanup_vec program_vec programs = { 0 };
	const size_t count_before = functions->count;
	struct program_selector parsed;
	struct error *error = program_selector_parse(selector, &arena, &parsed);

	if (!error)
		error = find_programs(host, &parsed, &programs);
	if (error)
		return error;
	if (!programs.count)
		return no_such_program(host, &parsed);
	add_functions(&programs, parsed.function, functions);
	return functions->count > count_before ? NULL : no_such_function(&programs, parsed.function);
}
