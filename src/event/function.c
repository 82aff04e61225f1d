#include "event/function.h"

#include <inttypes.h>

#include "base/search.h"
#include "base/text.h"
#include "event/glossary.h"

#define PADDING_MIN 16 /* more zeros than code has in a row */

const struct function_part *function_part_at(const struct function *function, uint64_t address)
{
	for (const struct function_part *part = function->parts; part < function->parts + function->part_count; part++)
		if (address - part->symbol->start < part->symbol->size)
			return part;
	return NULL;
}

size_t function_find(const struct function *function, uint64_t address)
{
	const struct function_part *part = function_part_at(function, address);
	const struct instruction *all = function->instructions.items;
	size_t below;

	if (!part)
		return SIZE_MAX;
	below = count_leading(i, part->count, all[part->first + i].address < address);
	return below < part->count && all[part->first + below].address == address ? part->first + below : SIZE_MAX;
}

const uint8_t *function_bytes(const struct function *function, const struct instruction *instruction)
{
	const struct function_part *part = function_part_at(function, instruction->address);

	return part->code + (instruction->address - part->symbol->start);
}

/*
 * Zeros follow the last function of a module, and before Linux 6.4 its data follows those on the next page, within
 * what seems to be the symbol. An instruction that ends in zeros still gets them.
 */
static uint64_t size_without_padding(const struct symbol *symbol, const uint8_t *code)
{
	static const uint8_t padding[PADDING_MIN];
	uint64_t end = symbol->size;

	for (uint64_t page = PAGE_BYTES - symbol->start % PAGE_BYTES; symbol->module && page < end; page += PAGE_BYTES)
		if (page >= PADDING_MIN && !memcmp(code + page - PADDING_MIN, padding, PADDING_MIN))
			end = page;
	while (end && !code[end - 1])
		end--;
	return end;
}

static struct error *add_part(struct catalog *catalog, const struct symbol *symbol, struct function *function)
{
	const uint8_t *code = catalog_code(catalog, symbol);
	uint64_t end;
	struct function_part *part;
	struct instruction instruction;

	if (!code || !symbol->size)
		return error_new("the code of %s cannot be read", symbol->name);
	if (function->part_count == FUNCTION_PARTS_MAX)
		return error_new("it has more than %d parts", FUNCTION_PARTS_MAX);
	part = &function->parts[function->part_count++];
	*part = (struct function_part){ symbol, code, function->instructions.count, 0 };
	end = size_without_padding(symbol, code);
	for (uint64_t offset = 0; offset < end; offset += instruction.size, part->count++) {
		if (!instruction_decode(code + offset, symbol->size - offset, symbol->start + offset, &instruction))
			return error_new("the instruction at %s+%#" PRIx64 " is unknown", symbol->name, offset);
		vec_push(&function->instructions, instruction);
	}
	return NULL;
}

bool function_name_is_cold(const char *name)
{
	return strstr(name, ".cold");
}

bool symbol_is_cold_part_of(const struct symbol *part, const struct symbol *symbol)
{
	return part && starts_with(part->name, symbol->name) && starts_with(part->name + strlen(symbol->name), ".cold");
}

static struct error *check_targets(const struct function *function)
{
	vec_each (instruction, &function->instructions) {
		const struct function_part *part = function_part_at(function, instruction->target);

		if (instruction->target && part && function_find(function, instruction->target) == SIZE_MAX)
			return error_new("a branch leads into the middle of an instruction at %s+%#" PRIx64,
					 part->symbol->name, instruction->target - part->symbol->start);
	}
	return NULL;
}

static struct error *add_if_cold(struct catalog *catalog, struct function *function, uint64_t address)
{
	const struct symbol *other =
		!address || function_part_at(function, address) ? NULL : catalog_symbol(catalog, address);

	return symbol_is_cold_part_of(other, function->parts[0].symbol) ? add_part(catalog, other, function) : NULL;
}

struct error *function_decode(struct catalog *catalog, const struct symbol *symbol, struct function *function)
{
	struct error *error;

	*function = (struct function){ 0 };
	error = add_part(catalog, symbol, function);
	for (size_t i = 0; i < function->instructions.count && !error; i++)
		if (function->instructions.items[i].flow != FLOW_REL_CALL)
			error = add_if_cold(catalog, function, function->instructions.items[i].target);
	return error ?: check_targets(function);
}

struct error *function_add_cold_part(struct catalog *catalog, struct function *function, uint64_t address)
{
	size_t parts = function->part_count;
	struct error *error = add_if_cold(catalog, function, address);

	return error || function->part_count == parts ? error : check_targets(function);
}

void function_free(struct function *function)
{
	vec_free(&function->instructions);
}

bool function_never_returns(const struct symbol *symbol)
{
	static const char *const names[] = {
		"__stack_chk_fail",
		"__fortify_panic",
		"fortify_panic",
		"__fortify_fail",
		"__chk_fail",
		"panic",
		"usercopy_abort",
		"do_exit",
		"make_task_dead",
		"__assert_fail",
		"abort",
		"exit",
		"_exit",
	};

	for (size_t i = 0; symbol && i < COUNT_OF(names); i++) {
		const char *rest = starts_with(symbol->name, names[i]) ? symbol->name + strlen(names[i]) : NULL;

		if (text_equal(rest, "") || text_equal(rest, "@plt"))
			return true;
	}
	return function_throws(symbol);
}

bool function_throws(const struct symbol *symbol)
{
	const char *name = symbol && symbol->kind == SYMBOL_USER ? symbol->name : "";

	return starts_with(name, "__cxa_throw") || starts_with(name, "__cxa_rethrow") ||
	       starts_with(name, "__cxa_bad_") || glob_match("_ZSt[0-9][0-9]__throw_*", name);
}

bool function_is_stub(const struct symbol *symbol)
{
	return symbol && symbol->kind == SYMBOL_USER && ends_with(symbol->name, "@plt");
}

const struct symbol *stub_target(struct catalog *catalog, const struct symbol *stub)
{
	const struct fact_entry *target = glossary_entry(catalog_glossary(catalog), FACT_STUB_TARGET, stub->start);

	return target ? catalog_symbol(catalog, (uint64_t)target->offset) : NULL;
}

bool is_syscall_body(const struct symbol *symbol)
{
	return symbol && symbol->kind == SYMBOL_KERNEL && starts_with(symbol->name, "__do_sys_");
}

bool function_loops_at(struct catalog *catalog, const struct symbol *symbol, uint64_t address)
{
	cleanup(function_free) struct function function = { 0 };
	cleanup(table_free) struct table seen = { 0 };
	cleanup_vec u64_vec pending = { 0 };
	uint64_t start = 0;

	error_free(function_decode(catalog, symbol, &function));
	vec_each (instruction, &function.instructions)
		if (address - instruction->address < instruction->size)
			start = *vec_push(&pending, instruction->address);
	for (size_t i = 0; i < pending.count; i++) {
		size_t position = function_find(&function, pending.items[i]);
		const struct instruction *instruction;

		if (i && pending.items[i] == start)
			return true;
		if (position == SIZE_MAX || table_get(&seen, pending.items[i]))
			continue;
		table_put(&seen, pending.items[i], &seen);
		instruction = &function.instructions.items[position];
		if (instruction->flow == FLOW_JCC || instruction->flow == FLOW_REL_JMP)
			vec_push(&pending, instruction->target);
		if (instruction->flow == FLOW_PLAIN || instruction->flow == FLOW_JCC ||
		    instruction_is_call(instruction))
			vec_push(&pending, instruction_end(instruction));
	}
	return false;
}
