#include "analyze/condition/replay.h"

#include "analyze/condition/state.h"
#include "analyze/path/site.h"
#include "base/text.h"
#include "type/print.h"

#define WORD sizeof(uint64_t)
/* Older instructions are left out, as if the path began later. */
#define STEPS_MAX 20000
#define PARAMETERS_MAX 32
#define PARTS_MAX 512

struct replay {
	struct catalog *catalog;
	const struct event *event;
	const executed_vec *instructions;
	struct replayed *replayed;
	struct state state;
	struct table readings;	 /* by the position of their instruction */
	const struct call *root; /* that of the event */
};

const struct type *prototype_of(struct catalog *catalog, const struct symbol *function)
{
	const struct fact_entry *entry =
		function ? glossary_entry(catalog_glossary(catalog), FACT_PROTOTYPE, function->start) : NULL;

	return entry && entry->type->kind == TYPE_FUNCTION ? entry->type : NULL;
}

static bool is_syscall(const struct symbol *function)
{
	return function && function->kind == SYMBOL_KERNEL &&
	       starts_with(function->name, arch.syscalls.by_abi[ABI_64].prefix);
}

/* Placing a struct takes a walk over its members, which a file may make endless. */
static bool has_few_parts(const struct type *type, size_t *parts_left)
{
	bool is_array = type->kind == TYPE_ARRAY;
	struct members members = type_members(type);

	if (!*parts_left)
		return false;
	--*parts_left;
	for (size_t i = 0; i < (is_array ? type->count : members.count); i++)
		if (!has_few_parts(is_array ? type->target : members.items[i].type, parts_left))
			return false;
	return type->kind != TYPE_FUNCTION || has_few_parts(type->target, parts_left);
}

size_t parameter_index(const struct type *prototype, uint64_t number)
{
	struct members parameters = prototype ? type_members(prototype) : (struct members){ 0 };
	struct argument_location locations[PARAMETERS_MAX];
	size_t parts_left = PARTS_MAX;

	if (number >= FIRST_SYSCALL_PARAMETER)
		return number - FIRST_SYSCALL_PARAMETER < parameters.count ? number - FIRST_SYSCALL_PARAMETER
									   : SIZE_MAX;
	if (!parameters.count || parameters.count > PARAMETERS_MAX || !has_few_parts(prototype, &parts_left))
		return SIZE_MAX;
	arch.locate_arguments(prototype, locations);
	for (size_t i = 0; i < parameters.count && locations[i].home != UNREACHABLE; i++)
		if (locations[i].words == 1 &&
		    number == locations[i].index + (locations[i].home == ON_STACK ? ARGUMENT_REGISTERS : 0))
			return i;
	return SIZE_MAX;
}

bool comparison_learn(struct term *comparison, bool holds)
{
	struct term *left = comparison->left, *right = comparison->right;
	uint64_t value;

	if (term_value(comparison, &value) && value != holds)
		return false;
	if (comparison->kind != TERM_COMPARISON || comparison->condition > CONDITION_NOT_EQUAL)
		return true;
	if (holds == (comparison->condition == CONDITION_EQUAL)) {
		if (term_value(right, &value))
			return term_learn(left, value, comparison->number);
		return !term_value(left, &value) || term_learn(right, value, comparison->number);
	}
	/* A single bit that is not 0. */
	if (right->kind == TERM_NUMBER && !right->number && term_is_with_number(left, CALC_AND) &&
	    __builtin_popcountll(left->right->number) == 1)
		return term_learn(left, left->right->number, comparison->number);
	return true;
}

/* The readings at an address belong to its executions in turn, but only if there are as many of each. */
static void match_readings(struct replay *replay)
{
	const reading_vec *readings = &replay->replayed->readings;
	cleanup(table_free) struct table by_location = { 0 };
	struct site_readings {
		u64_vec readings, positions;
	};

	vec_each (reading, readings) {
		struct site_readings *site = table_get(&by_location, reading->location) ?: xcalloc(1, sizeof(*site));

		table_put(&by_location, reading->location, site);
		vec_push(&site->readings, reading - readings->items);
	}
	for (size_t i = 0; readings->count && i < replay->instructions->count; i++) {
		struct site_readings *site =
			table_get(&by_location, replay->instructions->items[i].instruction.address);

		if (site)
			vec_push(&site->positions, i);
	}
	table_each (slot, &by_location) {
		struct site_readings *site = slot->value;

		for (size_t i = 0; site->readings.count == site->positions.count && i < site->readings.count; i++)
			table_put(&replay->readings, site->positions.items[i],
				  &readings->items[site->readings.items[i]]);
		vec_free(&site->readings);
		vec_free(&site->positions);
		free(site);
	}
}

/* Appends the positions that lead to `position` in its own call and its callers, the last first. */
static void collect_steps(const executed_vec *instructions, size_t position, u64_vec *steps)
{
	int depth = instructions->items[position].depth;

	vec_push(steps, position);
	for (size_t at = position; at-- > 0 && steps->count < STEPS_MAX;) {
		if (instructions->items[at].depth > depth)
			continue;
		depth = instructions->items[at].depth;
		vec_push(steps, at);
	}
}

static const struct symbol *function_starting_at(struct catalog *catalog, uint64_t address)
{
	struct site site = site_at(catalog, address);

	if (!site.symbol || strstr(site.symbol->name, ".cold"))
		return NULL;
	return site_is_start(&site) || (site.symbol->kind != SYMBOL_USER && site_follows_hook_call(&site)) ? site.symbol
													   : NULL;
}

/* An argument that the event holds was captured as the call began. */
static void learn_argument(struct replay *replay, struct term *parameter)
{
	const struct event *event = replay->event;
	bool is_of_syscall = parameter->number >= FIRST_SYSCALL_PARAMETER;
	const struct type *prototype;
	size_t index;

	if (!event || parameter->call != replay->root || is_of_syscall != (event->probe->kind == PROBE_SYSCALL) ||
	    is_of_syscall != is_syscall(parameter->call->function))
		return;
	prototype = prototype_of(replay->catalog, parameter->call->function);
	index = parameter_index(prototype, parameter->number);
	event_each_field (field, event)
		if (index != SIZE_MAX && field->role == FIELD_ARGUMENT && field->type->size <= WORD &&
		    (type_is_integer(field->type) || field->type->kind == TYPE_POINTER) &&
		    text_equal(field->name, type_members(prototype).items[index].name))
			replay->state.is_contradicted |=
				!term_learn(parameter, value_integer(field->type, event->payload + field->offset),
					    field->type->size);
}

static struct call *add_call(struct replay *replay, const struct symbol *function, uint64_t address)
{
	struct call *call = *vec_push(&replay->replayed->calls, arena_new(replay->state.arena, struct call));

	call->function = function;
	for (size_t i = 0; i < ARGUMENT_REGISTERS; i++) {
		call->arguments[i] = replay->state.registers[arch.arguments[i]];
		if (address && !call->arguments[i]->last.address)
			call->arguments[i]->last = (struct sight){ address, arch.arguments[i] };
	}
	return call;
}

static void enter(struct replay *replay, const struct symbol *function, const struct executed *first, uint64_t from)
{
	struct state *state = &replay->state;
	struct call *call = add_call(replay, function, from);
	const uint8_t *code = catalog_code(replay->catalog, function);
	/* The hook site takes no gauge. */
	uint64_t start = function->start +
			 (function->kind == SYMBOL_KERNEL && code ? arch.hook_site_end(code, function->size) : 0);

	if (!replay->root && !first->depth && replay->event && replay->event->probe->address == function->start)
		replay->root = call;
	state->frame = call;
	state->is_syscall = is_syscall(function);
	call->stack =
		state_stack_offset(state, state->registers[arch.stack_pointer], &call->frame) ? state->stack : NULL;
	call->frame += WORD;
	for (size_t i = 0; i < ARGUMENT_REGISTERS; i++) {
		struct term model = { TERM_PARAMETER, .size = WORD, .left = call->arguments[i], .number = i,
				      .call = call };

		model.known = term_known(model.left, &model.value);
		model.first = (struct sight){ start, arch.arguments[i] };
		call->parameters[i] = state->registers[arch.arguments[i]] = term_new(state->arena, model);
		learn_argument(replay, call->parameters[i]);
	}
}

static void pass_over_call(struct replay *replay, const struct executed *executed)
{
	struct state *state = &replay->state;
	uint64_t target = executed->taken && executed->taken->to ? executed->taken->to : executed->instruction.target;
	struct site callee = target ? site_entered_at(replay->catalog, target) : (struct site){ 0 };
	struct term model = { TERM_RESULT, .size = WORD };
	struct call *call;

	if (callee.symbol && (arch.saves_every_register(callee.symbol->name) || site_in_hook(&callee)))
		return;
	call = add_call(replay, site_in_thunk(&callee) ? NULL : callee.symbol, executed->instruction.address);
	for (size_t i = 0; i < CPU_REGISTER_COUNT; i++)
		if (arch.caller_saved & CPU_BIT(i))
			state->registers[i] = term_unknown(state->arena, WORD);
	model.call = call;
	model.first = (struct sight){ instruction_end(&executed->instruction), arch.results[0] };
	call->result = state->registers[arch.results[0]] = term_new(state->arena, model);
	state->flags = (struct term_flags){ 0 };
	state_forget_shared(state);
}

static void begin_anew(struct replay *replay, const struct executed *first)
{
	const struct symbol *function = function_starting_at(replay->catalog, first->instruction.address);

	state_reset(&replay->state);
	replay->replayed->own_readings.count = 0;
	if (function) {
		replay->state.lowest_shared = 0;
		enter(replay, function, first, 0);
	}
}

static void take_reading(struct replay *replay, size_t position)
{
	struct state *state = &replay->state;

	state->executed = &replay->instructions->items[position];
	state->reading = table_get(&replay->readings, position);
	if (!state->reading)
		return;
	vec_push(&replay->replayed->own_readings, state->reading);
	for (size_t i = 0; i < CPU_REGISTER_COUNT; i++)
		state->is_contradicted |= !term_learn(state->registers[i], state->reading->registers[i], WORD);
}

static bool leads_to(const struct executed *executed, const struct executed *next)
{
	const struct branch *taken = executed->taken;
	uint64_t address = next->instruction.address;

	if (next->depth != executed->depth)
		return false;
	if (instruction_is_call(&executed->instruction))
		return address == instruction_end(&executed->instruction);
	if (next->after_gap)
		return false;
	return taken ? taken->to == address && executed->instruction.flow != FLOW_PLAIN
		     : address == instruction_end(&executed->instruction);
}

/* The function that a call or a tail jump goes into, if `next` is its start; or NULL. */
static const struct symbol *entered_by(struct replay *replay, const struct executed *executed,
				       const struct executed *next)
{
	bool is_call = instruction_is_call(&executed->instruction);

	if (!executed->taken || executed->instruction.flow == FLOW_PLAIN || next != executed + 1 || next->after_gap ||
	    next->depth != executed->depth + is_call)
		return NULL;
	if (!is_call && same_function(catalog_symbol(replay->catalog, executed->instruction.address),
				      catalog_symbol(replay->catalog, next->instruction.address)))
		return NULL;
	return function_starting_at(replay->catalog, next->instruction.address);
}

static void run_step(struct replay *replay, const struct executed *next)
{
	struct state *state = &replay->state;
	const struct executed *executed = state->executed;
	const struct instruction *instruction = &executed->instruction;
	const struct symbol *entered = entered_by(replay, executed, next);
	bool passes_gap =
		next->after_gap && next->depth == executed->depth && next->gap.spared & CPU_BIT(arch.stack_pointer);

	if (entered) {
		state_move_stack(state, instruction_is_call(instruction) ? -(int64_t)WORD : 0);
		enter(replay, entered, next, instruction->address);
	} else if (!passes_gap && !leads_to(executed, next)) {
		begin_anew(replay, next);
	} else if (instruction_is_call(instruction)) {
		pass_over_call(replay, executed);
	} else if (instruction->flow == FLOW_JCC) {
		enum condition condition = instruction_effects(executed->bytes, instruction->size).condition;

		state->is_contradicted |=
			!comparison_learn(state_comparison(state, condition), executed->taken) && replay->event;
	} else if (instruction->flow == FLOW_PLAIN || instruction->flow == FLOW_FAR) {
		state->newest_parameter = NULL;
		state_run(state);
		if (state->newest_parameter)
			learn_argument(replay, state->newest_parameter);
	}
	if (passes_gap)
		state_pass_gap(state, next->gap);
}

static enum condition condition_of(const struct executed *executed)
{
	if (executed->instruction.flow == FLOW_JCC)
		return instruction_effects(executed->bytes, executed->instruction.size).condition;
	return arch.computation(executed->bytes, executed->instruction.size).condition;
}

void replay_to_condition(struct catalog *catalog, const struct event *event, const executed_vec *instructions,
			 size_t position, struct replayed *replayed)
{
	struct replay replay = { catalog, event, instructions, replayed,
				 .state = { &replayed->arena, .accesses = &replayed->accesses } };
	cleanup_vec u64_vec steps = { 0 };

	*replayed = (struct replayed){ 0 };
	if (event)
		readings_of(&event->hits, &replayed->readings);
	match_readings(&replay);
	collect_steps(instructions, position, &steps);
	begin_anew(&replay, &instructions->items[*vec_last(&steps)]);
	for (size_t i = steps.count - 1; i > 0; i--) {
		take_reading(&replay, steps.items[i]);
		run_step(&replay, &instructions->items[steps.items[i - 1]]);
	}
	take_reading(&replay, position);
	replayed->comparison = state_comparison(&replay.state, condition_of(&instructions->items[position]));
	replayed->compared_at = replay.state.flags.address;
	replayed->frame = replay.state.frame;
	replayed->is_contradicted = replay.state.is_contradicted;
	vec_free(&replay.state.slots);
	table_free(&replay.readings);
}

void replayed_free(struct replayed *replayed)
{
	vec_free(&replayed->accesses);
	vec_free(&replayed->calls);
	vec_free(&replayed->readings);
	vec_free(&replayed->own_readings);
	arena_free(&replayed->arena);
}
