#include "analyze/why/explore.h"

#include <errno.h>

#include "analyze/path/site.h"
#include "analyze/why/stock.h"
#include "base/table.h"
#include "event/function.h"

#define INSTRUCTIONS_MAX 20000
/* Steps that never ran are numbered above those that did. */
#define FIRST_STEP (INT32_MAX - INSTRUCTIONS_MAX - 1)
/* The kernel's own codes for restarting a system call. */
#define ERESTARTSYS 512
#define ERESTARTNOHAND 514

struct way {
	uint64_t address;
	struct machine machine;
};

struct search {
	struct catalog *catalog;
	const struct symbol *function;
	const struct premises *premises;
	vec(struct way) pending;
	struct table seen;
	struct side_outlook outlook;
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

bool asks_to_retry(int code)
{
	/* A path walk without locks gives ECHILD, to be repeated with them. */
	return code == ECHILD || code == EINTR || (code >= ERESTARTSYS && code <= ERESTARTNOHAND);
}

static void give_up(struct search *search, enum prospect prospect)
{
	search->outlook.may_succeed = true;
	if (search->outlook.prospect == PROSPECT_SAME)
		search->outlook.prospect = prospect;
}

static void at_return(struct search *search, const struct machine *machine)
{
	const struct premises *premises = search->premises;
	const struct value *value = &machine->registers[arch.results[0]];
	int code = value->known ? result_errno((struct result){ value->number, premises->result.size }) : 0;

	if (premises->doom) {
		give_up(search, PROSPECT_DIFFERENT);
		return;
	}
	if (value_is_result(value, premises->result)) {
		search->outlook.returns = true;
		return;
	}
	search->outlook.prospect = PROSPECT_DIFFERENT;
	if (code && result_errno(premises->result))
		search->outlook.fails_otherwise |= !asks_to_retry(code);
	else if (!premises->error || !same_value(value, premises->error))
		search->outlook.may_succeed = true;
}

static void run_call(const struct search *search, struct machine *machine, const struct symbol *callee, int32_t step)
{
	const struct premises *premises = search->premises;
	bool is_denied = premises->denies_overrides && is_override(stock_meaning(callee, machine));
	const struct value *result = &machine->registers[arch.results[0]];

	machine_call(machine, search->function, callee, step);
	if (is_denied)
		machine_assume(machine, result, stock_check_of(callee)->failure);
	else if (callee && callee == premises->failing)
		machine_assume(machine, result, sign_extended(premises->result.number, premises->result.size));
}

static bool meets_doom(const struct search *search, const struct symbol *callee, const struct machine *machine)
{
	return search->premises->doom && doom_is_call(search->premises->doom, callee, machine);
}

static void leave_for(struct search *search, const struct symbol *callee, const struct machine *machine)
{
	if ((callee && callee == search->premises->failing) || meets_doom(search, callee, machine))
		search->outlook.returns = true;
	else if (!function_never_returns(callee))
		give_up(search, PROSPECT_DIFFERENT);
}

/* False if the way ends at this instruction, or is left for later. */
static bool run_instruction(struct search *search, struct machine *machine, const struct instruction *instruction,
			    const struct effects *effects)
{
	int32_t step = FIRST_STEP + search->outlook.instructions++;
	const struct symbol *callee;

	switch (instruction->flow) {
	case FLOW_RETURN:
		at_return(search, machine);
		return false;
	case FLOW_IND_JMP:
		leave_for(search, NULL, machine);
		return false;
	case FLOW_TRAP:
		return false;
	case FLOW_REL_JMP:
		add_way(search, instruction->target, machine);
		return false;
	case FLOW_JCC:
		add_sides(search, instruction, effects->condition, machine);
		return false;
	case FLOW_REL_CALL:
	case FLOW_IND_CALL:
		callee = instruction->target ? catalog_symbol(search->catalog, instruction->target) : NULL;
		if (meets_doom(search, callee, machine))
			return false;
		run_call(search, machine, callee, step);
		return !function_never_returns(callee);
	default:
		machine_run(machine, effects, step);
		return !search->premises->doom || !doom_is_count(search->premises->doom, effects);
	}
}

/* Runs up to the next jump, whose sides it leaves for later. */
static void follow(struct search *search, struct way *way)
{
	struct site site = site_at(search->catalog, way->address);
	const struct symbol *symbol = site.symbol;
	struct instruction instruction;
	const uint8_t *code;

	if (site.role == CODE_RETURN_THUNK) {
		at_return(search, &way->machine);
		return;
	}
	if (!same_function(symbol, search->function)) {
		leave_for(search, symbol, &way->machine);
		return;
	}
	code = catalog_code(search->catalog, symbol);
	for (; site.address - symbol->start < symbol->size; site.address += instruction.size) {
		struct effects effects;

		if (search->outlook.instructions == INSTRUCTIONS_MAX ||
		    !site_decode(search->catalog, &site, &instruction)) {
			give_up(search, PROSPECT_UNKNOWN);
			return;
		}
		if (site_is_hook_call(&site) && goes_to_entry_hook(search->catalog, &instruction))
			continue;
		effects = instruction_effects(code + (site.address - symbol->start), instruction.size);
		if (!run_instruction(search, &way->machine, &instruction, &effects))
			return;
	}
}

struct side_outlook explore_side(struct catalog *catalog, const struct symbol *function, uint64_t address,
				 const struct machine *machine, const struct premises *premises)
{
	struct search search = { .catalog = catalog, .function = function, .premises = premises };

	add_way(&search, address, machine);
	while (search.pending.count && !search.outlook.may_succeed) {
		struct way way = search.pending.items[--search.pending.count];

		follow(&search, &way);
	}
	vec_free(&search.pending);
	table_free(&search.seen);
	return search.outlook;
}

bool always_returns(struct catalog *catalog, const struct symbol *function, struct result result)
{
	struct machine machine;
	struct side_outlook outlook;

	machine_start(&machine, true);
	outlook = explore_side(catalog, function, function->start, &machine, &(struct premises){ .result = result });
	return outlook.prospect == PROSPECT_SAME && outlook.returns;
}
