#include "match/disasm_ranges.h"

#include <inttypes.h>

#include "base/table.h"
#include "base/text.h"
#include "event/function.h"
#include "host/bpf/program_selector.h"
#include "host/bpf/programs.h"
#include "host/features.h"
#include "host/provider.h"

#define ADDRESS_DIGITS 16

struct matcher {
	struct host *host;
	const struct match_request *request;
	bool with_cold_parts;
	disasm_range_vec *ranges;
	struct table seen;

	/* Of the kernel or the user object that the current word is about. */
	struct symbol_list functions;
	symbol_ref_vec cold_parts;
};

static void look_among(struct matcher *matcher, struct symbol_list functions)
{
	matcher->functions = functions;
	matcher->cold_parts.count = 0;
	for (size_t i = 0; matcher->with_cold_parts && i < functions.count; i++)
		if (function_name_is_cold(functions.items[i].name))
			vec_push(&matcher->cold_parts, &functions.items[i]);
}

static bool branches_into(struct host *host, const struct symbol *from, const struct symbol *to)
{
	struct catalog *catalog = host_catalog(host);
	const struct symbol *known = catalog_symbol(catalog, from->start);
	cleanup(function_free) struct function function = { 0 };

	/* What precedes an unknown instruction is enough to go by. */
	if (known)
		error_free(function_decode(catalog, known, &function));
	vec_each (instruction, &function.instructions)
		if (instruction->flow != FLOW_REL_CALL && instruction->target - to->start < to->size)
			return true;
	return false;
}

static bool has_namesake(struct symbol_list functions, const struct symbol *symbol)
{
	for (const struct symbol *other = functions.items; other < functions.items + functions.count; other++)
		if (other->start != symbol->start && other->module == symbol->module &&
		    text_equal(other->name, symbol->name))
			return true;
	return false;
}

/* No branch need lead to it: a jump label that is off, a switch table or an exception may. */
static bool owns(const struct matcher *matcher, const struct symbol *function, const struct symbol *part)
{
	return symbol_is_cold_part_of(part, function) && part->module == function->module &&
	       (branches_into(matcher->host, function, part) || branches_into(matcher->host, part, function) ||
		!has_namesake(matcher->functions, function));
}

static void add_range(struct matcher *matcher, const struct symbol *symbol, uint64_t address)
{
	if (!address && table_get(&matcher->seen, symbol->start))
		return;
	table_put(&matcher->seen, symbol->start, (void *)symbol);
	vec_push(matcher->ranges, { symbol, address });
}

static void add_function(struct matcher *matcher, const struct symbol *symbol, uint64_t address)
{
	const struct symbol *alias, *end, *first = matcher->functions.items;

	add_range(matcher, symbol, address);
	if (symbol < first || symbol >= first + matcher->functions.count)
		return;
	/* A part is named after the function's name in the source, which need not be the best known. */
	for (aliases_of(matcher->functions, symbol, &alias, &end); alias < end; alias++)
		vec_each (part, &matcher->cold_parts)
			if (owns(matcher, alias, *part))
				add_range(matcher, *part, 0);
}

/* With 0x, or in full as /proc/kallsyms has it. */
static bool parse_address(const char *word, uint64_t *address)
{
	bool has_prefix = !strncasecmp(word, "0x", 2);
	const char *digits = has_prefix ? word + 2 : word;
	size_t count = strspn(digits, "0123456789abcdefABCDEF");

	*address = strtoull(digits, NULL, 16);
	return count && !digits[count] && (has_prefix ? count <= ADDRESS_DIGITS : count == ADDRESS_DIGITS);
}

static struct error *match_kernel_word(struct matcher *matcher, const char *word)
{
	cleanup_vec symbol_ref_vec named = { 0 };
	struct symbol_list functions;
	struct error *error =
		feature_require(matcher->host, FEATURE_BPF) ?: kernel_functions(matcher->host, &functions);
	const struct symbol *symbol;
	uint64_t address;

	if (error)
		return error;
	look_among(matcher, functions);
	if (!parse_address(word, &address)) {
		error = kernel_functions_named(matcher->host, matcher->request, word, &named);
		vec_each (each, &named)
			add_function(matcher, *each, 0);
		return error;
	}
	symbol = kernel_symbol_at(matcher->host, address);
	if (!symbol)
		return error_fix(error_new("no kernel function holds the address %s", word),
				 "take it from /proc/kallsyms of this boot: addresses change with each");
	add_function(matcher, symbol, address);
	return NULL;
}

static struct error *match_user_word(struct matcher *matcher, const char *word)
{
	cleanup_vec symbol_ref_vec named = { 0 };
	const struct user_object *object;
	const struct symbol *symbol;
	const char *pattern;
	struct error *error = user_word_open(matcher->host, matcher->request, word, &object, &pattern);
	uint64_t address;

	if (error)
		return error;
	look_among(matcher, user_functions(matcher->host, object));
	if (!parse_address(pattern, &address)) {
		error = user_functions_named(matcher->host, matcher->request, word, &named);
		vec_each (each, &named) {
			if (user_function_traits(matcher->host, *each) & TRAIT_IFUNC && !has_wildcard(pattern))
				log_notice(matcher->host->log,
					   "%s is an IFUNC: this code only chooses an implementation; try '*%s_*' for "
					   "those",
					   pattern, pattern);
			add_function(matcher, *each, 0);
		}
		return error;
	}
	symbol = address >> OBJECT_SHIFT ? NULL : user_symbol_at(matcher->host, user_location(object->number, address));
	if (!symbol)
		return error_fix(error_new("no function of %s holds the address %s", object->path, pattern),
				 "give the address that nm shows, not that in a process");
	add_function(matcher, symbol, user_location(object->number, address));
	return NULL;
}

static struct error *add_program_function(struct matcher *matcher, const struct program_function *function)
{
	if (!function->symbol.start)
		return error_fix(
			error_new("program %" PRIu32 " is not JITed, or its address is hidden", function->program->id),
			"it must be loaded with net.core.bpf_jit_enable=1, and kernel.kptr_restrict be below 2");
	if (!glob_match_any(&matcher->request->words->excluded, function->symbol.name))
		add_range(matcher, &function->symbol, 0);
	return NULL;
}

/* Without :FUNC a program is listed with its subprograms. */
static struct error *match_program_word(struct matcher *matcher, const char *word)
{
	cleanup_vec program_function_vec functions = { 0 };
	cleanup(arena_free) struct arena arena = { 0 };
	struct program_selector selector;
	struct error *error = program_selector_parse(word, &arena, &selector);

	error = error ?: feature_require(matcher->host, FEATURE_BPF) ?: programs_select(matcher->host, word, &functions);
	vec_each (each, &functions)
		for (size_t i = 0; !error && i < (selector.function ? 1 : (*each)->program->function_count); i++)
			error = add_program_function(matcher, *each + i);
	return error;
}

struct error *disasm_ranges_match(struct host *host, const struct match_request *request, bool with_cold_parts,
				  disasm_range_vec *ranges)
{
	struct matcher matcher = {
		.host = host, .request = request, .with_cold_parts = with_cold_parts, .ranges = ranges
	};
	struct error *error = NULL;

	vec_each (word, &request->words->kernel_functions)
		error = error ?: match_kernel_word(&matcher, *word);
	vec_each (word, &request->words->programs)
		error = error ?: match_program_word(&matcher, *word);
	vec_each (word, &request->words->user_functions)
		error = error ?: match_user_word(&matcher, *word);
	table_free(&matcher.seen);
	vec_free(&matcher.cold_parts);
	if (!error && !ranges->count)
		return error_fix(error_new("--exclude leaves nothing to disassemble"), "narrow it, or drop it");
	return error;
}
