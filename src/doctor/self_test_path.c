/* Follows the JITed code of a known function from its entry to its snapshot or its end. */
#include "arch/arch.h"
#include "doctor/self_test_code.h"

#define INSTRUCTIONS_MAX 100000

/* A retpoline is left by a return, and other thunks by an indirect jump. */
#define THUNK_EXITS (BRANCH_BIT(BRANCH_RETURN) | BRANCH_BIT(BRANCH_IND_JMP))

struct walk {
	struct known_path *path;
	uint64_t at; /* 0 at the end */
	uint64_t tail_target;
	/* Of the call that it is in, if any: the known functions call no deeper. */
	uint64_t return_address;
	size_t call;
};

const struct known_function *known_function_at(const struct known_path *path, uint64_t address)
{
	vec_each (function, &path->functions)
		if (address - function->start < function->size)
			return function;
	return NULL;
}

/* Gives its bytes, or NULL. */
static const uint8_t *decode(const struct known_path *path, uint64_t address, struct instruction *instruction)
{
	const struct known_function *function = known_function_at(path, address);
	const uint8_t *bytes;

	if (!function)
		return NULL;
	bytes = function->code + (address - function->start);
	return instruction_decode(bytes, function->start + function->size - address, address, instruction) ? bytes
													   : NULL;
}

static struct known_branch *add(struct walk *walk, uint64_t from, uint64_t to, enum branch_kind kind)
{
	walk->at = to;
	return vec_push(&walk->path->branches, { from, to, to, kind, BRANCH_BIT(kind), false });
}

static uint64_t first_branch(const struct known_path *path, uint64_t address)
{
	struct instruction instruction;

	while (decode(path, address, &instruction) && instruction.flow == FLOW_PLAIN)
		address += instruction.size;
	return address;
}

/* A return or the tail call, by the instruction itself or by a jump to a thunk. */
static void leave(struct walk *walk, const struct instruction *instruction)
{
	const bool by_thunk = instruction->flow == FLOW_REL_JMP;
	const uint64_t from = by_thunk ? ELSEWHERE : instruction->address;

	if (by_thunk)
		add(walk, instruction->address, instruction->target, BRANCH_REL_JMP)->kind = BRANCH_UNKNOWN;
	if (walk->return_address) {
		walk->path->branches.items[walk->call].is_open = false;
		add(walk, from, walk->return_address, BRANCH_RETURN);
		walk->return_address = 0;
	} else if (walk->tail_target) {
		struct known_branch *jump = add(walk, from, walk->tail_target, BRANCH_IND_JMP);

		jump->to_last = first_branch(walk->path, walk->tail_target);
		jump->recorded_as |= by_thunk ? THUNK_EXITS : 0;
		walk->tail_target = 0;
	} else if (by_thunk) {
		walk->at = 0;
	} else {
		add(walk, from, ELSEWHERE, BRANCH_RETURN);
	}
}

/* The only call that leaves the known code takes the snapshot. */
static void call(struct walk *walk, const struct instruction *instruction)
{
	walk->call = walk->path->branches.count;
	walk->return_address = instruction_end(instruction);
	add(walk, instruction->address, instruction->target, BRANCH_REL_CALL)->is_open = true;
	if (!known_function_at(walk->path, instruction->target))
		walk->at = 0;
}

static bool advance(struct walk *walk)
{
	struct instruction instruction;
	const uint8_t *bytes = decode(walk->path, walk->at, &instruction);
	uint8_t condition;

	if (!bytes)
		return false;
	switch (instruction.flow) {
	case FLOW_PLAIN:
		walk->at += instruction.size;
		return true;
	case FLOW_JCC:
		/* Only this condition holds. The others are the function's own and the JIT's checks for errors. */
		if (arch.branch_condition(bytes, &instruction, &condition) && condition == arch.not_less_code)
			add(walk, instruction.address, instruction.target, BRANCH_JCC);
		else
			walk->at += instruction.size;
		return true;
	case FLOW_REL_CALL:
		call(walk, &instruction);
		return true;
	case FLOW_REL_JMP:
		if (known_function_at(walk->path, instruction.target))
			add(walk, instruction.address, instruction.target, BRANCH_REL_JMP);
		else
			leave(walk, &instruction);
		return true;
	case FLOW_RETURN:
	case FLOW_IND_JMP:
		leave(walk, &instruction);
		return true;
	default:
		return false;
	}
}

struct error *known_path_follow(struct known_path *path, uint64_t tail_target)
{
	const struct known_function *first = &path->functions.items[0];
	struct walk walk = { .path = path, .tail_target = tail_target };
	uint32_t kinds = 0;

	add(&walk, ELSEWHERE, first->start, BRANCH_IND_CALL)->recorded_as |= THUNK_EXITS;
	for (int count = 0; walk.at && count < INSTRUCTIONS_MAX && advance(&walk);)
		count++;
	vec_each (branch, &path->branches)
		kinds |= BRANCH_BIT(branch->kind);
	if (walk.at || path->shows & ~kinds)
		return error_fix(error_new("cannot follow this kernel's JITed code of '%s' beyond its branch %zu",
					   first->name, path->branches.count),
				 "report this as a bug in lbrtrace");
	return NULL;
}
