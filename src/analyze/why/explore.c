#include "analyze/why/explore.h"

#include "analyze/path/site.h"
#include "base/table.h"
#include "event/function.h"

#define INSTRUCTIONS_MAX 20000
/* Steps that never ran are numbered above those that did. */
#define FIRST_STEP (INT32_MAX - INSTRUCTIONS_MAX - 1)

struct way {
	uint64_t address;
	struct machine machine;
};

struct search {
	struct catalog *catalog;
	const struct symbol *function;
	struct result result;
	vec(struct way) pending;
	struct table seen;
	int32_t instructions;
	bool returns;
};

static void add_way(struct search *search, uint64_t address, const struct machine *machine)
{
	uint64_t key = machine_hash(machine) + address;

	if (table_get(&search->seen, key))
		return;
	table_put(&search->seen, key, search);
	vec_push(&search->pending, (struct way){ address, *machine });
}

static void add_sides(struct search *search, const struct instruction *jump, enum condition condition,
		      const struct machine *machine)
{
	enum outcome outcome = machine_outcome(machine, condition);

	for (int taken = 0; taken <= 1; taken++) {
		struct machine side = *machine;

		if (outcome == (taken ? OUTCOME_FALSE : OUTCOME_TRUE))
			continue;
		machine_branch(&side, condition, taken);
		add_way(search, taken ? jump->target : instruction_end(jump), &side);
	}
}

static enum prospect at_return(struct search *search, const struct machine *machine)
{
	search->returns = true;
	return value_is_result(&machine->registers[arch.results[0]], search->result) ? PROSPECT_SAME
										     : PROSPECT_DIFFERENT;
}

/* Runs up to the next jump, whose sides it leaves for later. */
static enum prospect follow(struct search *search, struct way *way)
{
	struct site site = site_at(search->catalog, way->address);
	const struct symbol *symbol = site.symbol, *callee;
	struct instruction instruction;
	const uint8_t *code;

	if (site.role == CODE_RETURN_THUNK)
		return at_return(search, &way->machine);
	if (!same_function(symbol, search->function))
		return function_never_returns(symbol) ? PROSPECT_SAME : PROSPECT_DIFFERENT;
	code = catalog_code(search->catalog, symbol);
	for (; site.address - symbol->start < symbol->size; site.address += instruction.size) {
		int32_t step = FIRST_STEP + search->instructions;
		struct effects effects;

		if (search->instructions++ == INSTRUCTIONS_MAX || !site_decode(search->catalog, &site, &instruction))
			return PROSPECT_UNKNOWN;
		effects = instruction_effects(code + (site.address - symbol->start), instruction.size);
		switch (instruction.flow) {
		case FLOW_RETURN:
			return at_return(search, &way->machine);
		case FLOW_IND_JMP:
			return PROSPECT_DIFFERENT;
		case FLOW_TRAP:
			return PROSPECT_SAME;
		case FLOW_REL_JMP:
			add_way(search, instruction.target, &way->machine);
			return PROSPECT_SAME;
		case FLOW_JCC:
			add_sides(search, &instruction, effects.condition, &way->machine);
			return PROSPECT_SAME;
		case FLOW_REL_CALL:
		case FLOW_IND_CALL:
			callee = instruction.target ? catalog_symbol(search->catalog, instruction.target) : NULL;
			if (function_never_returns(callee))
				return PROSPECT_SAME;
			machine_call(&way->machine, symbol, callee, step);
			break;
		default:
			machine_run(&way->machine, &effects, step);
		}
	}
	return PROSPECT_SAME;
}

struct side_outlook explore_side(struct catalog *catalog, const struct symbol *function, uint64_t address,
				 const struct machine *machine, struct result result)
{
	struct search search = { .catalog = catalog, .function = function, .result = result };
	enum prospect prospect = PROSPECT_SAME;

	add_way(&search, address, machine);
	while (search.pending.count && prospect == PROSPECT_SAME) {
		struct way way = search.pending.items[--search.pending.count];

		prospect = follow(&search, &way);
	}
	vec_free(&search.pending);
	table_free(&search.seen);
	return (struct side_outlook){ prospect, search.returns, search.instructions };
}
