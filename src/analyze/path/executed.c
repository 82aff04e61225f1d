#include "analyze/path/executed.h"

#include "analyze/path/site.h"

static bool fetch(struct catalog *catalog, uint64_t address, int depth, struct executed *executed)
{
	const struct symbol *symbol = catalog_symbol(catalog, address);
	const uint8_t *code = symbol ? catalog_code(catalog, symbol) : NULL;

	if (!code)
		return false;
	*executed = (struct executed){ .bytes = code + (address - symbol->start), .depth = depth };
	return instruction_decode(executed->bytes, symbol->start + symbol->size - address, address,
				  &executed->instruction);
}

/* Appends what runs from `address` up to the branch. Appends nothing and returns false if that is not straight code. */
static bool fill(struct catalog *catalog, uint64_t address, const struct branch *branch, executed_vec *instructions)
{
	size_t before = instructions->count;
	struct executed next;

	for (; address && address < branch->from && fetch(catalog, address, branch->depth, &next);
	     address += next.instruction.size) {
		enum flow flow = next.instruction.flow;

		if (goes_to_entry_hook(catalog, &next.instruction))
			continue;
		/* A warning's trap and a system call come back to the next instruction. */
		if (flow != FLOW_PLAIN && flow != FLOW_JCC && flow != FLOW_TRAP && flow != FLOW_FAR)
			break;
		vec_push(instructions, next);
	}
	if (address != branch->from)
		instructions->count = before;
	return address == branch->from;
}

void path_instructions(struct catalog *catalog, const struct path *path, executed_vec *instructions)
{
	uint64_t address = path->start;
	bool follows_unseen = false; /* only the target of the branch before is known */

	instructions->count = 0;
	vec_each (branch, &path->branches) {
		size_t first = instructions->count;
		bool opens_path = branch == path->branches.items && !address;
		bool joins = !branch->after_gap && (opens_path || fill(catalog, address, branch, instructions));
		bool had_unseen = follows_unseen;
		struct executed executed;

		if (follows_unseen && instructions->count > first)
			instructions->items[first].after_gap = true;
		address = branch->from ? 0 : branch->to;
		follows_unseen = !fetch(catalog, branch->from, branch->depth, &executed);
		if (follows_unseen)
			continue;
		executed.taken = branch;
		executed.after_gap = !joins || (had_unseen && instructions->count == first);
		vec_push(instructions, executed);
		address = branch_goes_on_at(branch);
	}
}
