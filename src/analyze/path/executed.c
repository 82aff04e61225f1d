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

/* Appends the stretches that come before a branch, or after the last. Gives where they end; 0 if there are none. */
static uint64_t fill_stretches(struct catalog *catalog, const struct path *path, size_t before, size_t *done,
			       executed_vec *instructions, struct executed *opening)
{
	uint64_t end = 0;

	for (; *done < path->stretches.count && path->stretches.items[*done].branches_before <= before; ++*done) {
		const struct known_stretch *stretch = &path->stretches.items[*done];
		size_t first = instructions->count;
		bool is_straight = fill(catalog, stretch->start,
					&(struct branch){ stretch->end, .depth = stretch->depth }, instructions);

		opening->gap = opening->after_gap || !is_straight ? (struct gap_effects){ 0 } : stretch->gap;
		opening->after_gap |= stretch->after_gap || !is_straight;
		if (instructions->count > first) {
			instructions->items[first].after_gap = opening->after_gap;
			instructions->items[first].gap = opening->gap;
			*opening = (struct executed){ 0 };
		}
		end = stretch->end;
	}
	return end;
}

void path_instructions(struct catalog *catalog, const struct path *path, executed_vec *instructions)
{
	uint64_t address = path->start;
	bool follows_unseen = false; /* only the target of the branch before is known */
	size_t stretches = 0;

	instructions->count = 0;
	vec_each (branch, &path->branches) {
		struct executed opening = { 0 }; /* what the next instruction has to say of a gap before it */
		uint64_t filled = fill_stretches(catalog, path, branch - path->branches.items, &stretches, instructions,
						 &opening);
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
		if (filled == branch->from) {
			executed.after_gap = opening.after_gap;
			executed.gap = opening.gap;
		}
		vec_push(instructions, executed);
		address = branch_goes_on_at(branch);
	}
	fill_stretches(catalog, path, path->branches.count, &stretches, instructions, &(struct executed){ 0 });
}
