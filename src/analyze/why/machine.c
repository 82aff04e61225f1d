#include "analyze/why/machine.h"

#include "base/bits.h"
#include "base/table.h"
#include "base/text.h"

#define WORD 8
/* Keeps apart parts of the stack whose distance is unknown. */
#define FAR_AWAY (1 << 24)

static struct value made(enum origin origin, int32_t step)
{
	return (struct value){ .origin = origin, .step = step, .home = CPU_NO_REGISTER };
}

static struct value stack_address(int64_t offset, int32_t step)
{
	struct value value = made(ORIGIN_COMPUTED, step);

	value.on_stack = true;
	value.number = offset;
	return value;
}

void machine_start(struct machine *machine, bool from_entry)
{
	*machine = (struct machine){ .flags.step = NO_STEP, .lowest_shared = INT64_MAX, .from_entry = from_entry };
	for (int i = 0; i < CPU_REGISTER_COUNT; i++)
		machine->registers[i] = (struct value){ .step = NO_STEP, .home = i };
	machine->registers[arch.stack_pointer].on_stack = true;
	if (from_entry)
		return;
	/* The frame pointer may have been set, and any address given away. */
	machine->registers[arch.frame_pointer].on_stack = true;
	machine->registers[arch.frame_pointer].number = FAR_AWAY;
	machine->lowest_shared = INT64_MIN;
}

static bool stack_offset(const struct machine *machine, const struct effect_operand *operand, int64_t *offset)
{
	if (operand->kind != OPERAND_MEMORY || operand->base == CPU_NO_REGISTER ||
	    !machine->registers[operand->base].on_stack)
		return false;
	*offset = machine->registers[operand->base].number + operand->number;
	return true;
}

static struct value load(const struct machine *machine, int64_t offset, unsigned int size, int32_t step)
{
	struct value unseen = made(machine->from_entry ? ORIGIN_MEMORY : ORIGIN_EARLIER, step);

	for (const struct slot *slot = machine->slots; slot < machine->slots + machine->slot_count; slot++)
		if (slot->offset == offset && slot->size >= size)
			return slot->value;
	unseen.number = offset;
	return unseen;
}

/* When there is no room, the oldest slot is forgotten. */
static void store(struct machine *machine, struct slot new)
{
	size_t kept = 0;

	for (size_t i = machine->slot_count == SLOTS_MAX; i < machine->slot_count; i++) {
		const struct slot *slot = &machine->slots[i];

		if (slot->offset >= new.offset + new.size || slot->offset + slot->size <= new.offset)
			machine->slots[kept++] = *slot;
	}
	machine->slots[kept] = new;
	machine->slot_count = kept + 1;
}

struct value machine_read(const struct machine *machine, const struct effect_operand *operand, int32_t step)
{
	struct value value = made(operand->kind == OPERAND_MEMORY ? ORIGIN_MEMORY : ORIGIN_COMPUTED, step);
	int64_t offset;

	if (operand->kind == OPERAND_REGISTER) {
		value = machine->registers[operand->base];
	} else if (operand->kind == OPERAND_IMMEDIATE) {
		value.origin = ORIGIN_CONSTANT;
		value.known = true;
		value.number = operand->number;
	} else if (stack_offset(machine, operand, &offset)) {
		value = load(machine, offset, operand->size, step);
	}
	if (value.known && operand->kind != OPERAND_IMMEDIATE)
		value.number = low_bytes(value.number, operand->size);
	return value;
}

static void share(struct machine *machine, const struct value *value)
{
	if (value->on_stack)
		machine->lowest_shared = MIN(machine->lowest_shared, (int64_t)value->number);
}

static void write_to(struct machine *machine, const struct effect_operand *operand, struct value value)
{
	int64_t offset;

	if (value.known)
		value.number = low_bytes(value.number, operand->size);
	if (operand->kind == OPERAND_REGISTER) {
		if (operand->base == arch.stack_pointer && !value.on_stack)
			value = stack_address(machine->registers[arch.stack_pointer].number - FAR_AWAY, value.step);
		machine->registers[operand->base] = value;
		return;
	}
	share(machine, &value);
	if (stack_offset(machine, operand, &offset))
		store(machine, (struct slot){ offset, value, operand->size, false });
}

/* Numbers are not worked out: a loop's counter would then seem to leave its exit no choice. */
static struct value alter(struct value value, int32_t step)
{
	if (value.known || value.on_stack || value.origin == ORIGIN_EARLIER)
		return made(ORIGIN_COMPUTED, step);
	value.altered = true;
	return value;
}

static struct value add(struct value value, int64_t number, int32_t step)
{
	if (value.on_stack)
		return stack_address(value.number + number, step);
	return number ? alter(value, step) : value;
}

static struct value combine(struct value target, struct value source, bool has_source, int32_t step)
{
	if (!has_source || source.known)
		return alter(target, step);
	if (target.known)
		return alter(source, step);
	if (target.origin != ORIGIN_FLAGS || source.origin != ORIGIN_FLAGS)
		return made(ORIGIN_COMPUTED, step);
	target.altered = target.merged = true;
	return target;
}

static struct value pop(struct machine *machine, int32_t step)
{
	struct value *top = &machine->registers[arch.stack_pointer];

	top->number += WORD;
	return load(machine, top->number - WORD, WORD, step);
}

static void move_stack(struct machine *machine, const struct effects *effects, struct value target, int32_t step)
{
	struct value *top = &machine->registers[arch.stack_pointer];

	if (effects->operation == OPERATION_PUSH) {
		top->number -= WORD;
		store(machine, (struct slot){ top->number, target, WORD, true });
	} else if (effects->operation == OPERATION_POP) {
		write_to(machine, &effects->target, pop(machine, step));
	} else {
		write_to(machine, &(struct effect_operand){ OPERAND_REGISTER, arch.stack_pointer, WORD, 0 },
			 machine->registers[arch.frame_pointer]);
		machine->registers[arch.frame_pointer] = pop(machine, step);
	}
}

/* What an operation that writes its target puts there. */
static struct value evaluate(const struct machine *machine, const struct effects *effects, struct value target,
			     struct value source, int32_t step)
{
	const struct effect_operand *from = &effects->source;
	enum outcome outcome;

	switch (effects->operation) {
	case OPERATION_MOVE_SIGNED:
		if (source.known)
			source.number = sign_extended(source.number, from->size);
		return source;
	case OPERATION_MOVE:
	case OPERATION_EXCHANGE:
		return source;
	case OPERATION_ADDRESS:
		if (from->base == CPU_NO_REGISTER)
			return made(ORIGIN_COMPUTED, step);
		return add(machine->registers[from->base], from->number, step);
	case OPERATION_ADD:
		return add(target, from->number, step);
	case OPERATION_OR:
	case OPERATION_COMBINE:
		return combine(target, source, from->kind != OPERAND_OTHER, step);
	case OPERATION_SELECT:
		outcome = machine_outcome(machine, effects->condition);
		if (outcome == OUTCOME_OPEN)
			return made(ORIGIN_SELECT, step);
		return outcome == OUTCOME_TRUE ? source : target;
	case OPERATION_FROM_FLAGS:
		return made(ORIGIN_FLAGS, step);
	default:
		return made(ORIGIN_COMPUTED, step);
	}
}

void machine_run(struct machine *machine, const struct effects *effects, int32_t step)
{
	struct value target = machine_read(machine, &effects->target, step);
	struct value source = machine_read(machine, &effects->source, step);

	switch (effects->operation) {
	case OPERATION_NONE:
	case OPERATION_COMPARE:
	case OPERATION_TEST:
		break;
	case OPERATION_PUSH:
	case OPERATION_POP:
	case OPERATION_LEAVE:
		move_stack(machine, effects, target, step);
		break;
	default:
		if (effects->operation == OPERATION_EXCHANGE)
			write_to(machine, &effects->source, target);
		target = evaluate(machine, effects, target, source, step);
		write_to(machine, &effects->target, target);
	}
	for (int i = 0; effects->clobbers >> i; i++)
		if (effects->clobbers & CPU_BIT(i))
			machine->registers[i] = (struct value){ .origin = ORIGIN_COMPUTED, .step = step, .home = i };
	if (effects->sets_flags)
		machine->flags = (struct flags){ step, effects->operation, target, source, effects->target.size };
}

static void lend_variables(struct machine *machine, int32_t step)
{
	for (int i = 0; i < CPU_REGISTER_COUNT; i++) {
		const struct value *argument = &machine->registers[i];
		struct value stored = { .origin = ORIGIN_CALL_STORE, .step = step, .home = i };

		if (!(arch.argument_set & CPU_BIT(i)) || !argument->on_stack)
			continue;
		share(machine, argument);
		store(machine, (struct slot){ argument->number, stored, WORD, false });
	}
	/* Compilers put spilled registers below the variables whose address is taken. */
	for (struct slot *slot = machine->slots; slot < machine->slots + machine->slot_count; slot++)
		slot->value.doubtful |= !slot->pushed && slot->offset >= machine->lowest_shared;
}

void machine_call(struct machine *machine, const struct symbol *caller, const struct symbol *callee, int32_t step)
{
	if (callee && arch.saves_every_register(callee->name))
		return;
	lend_variables(machine, step);
	for (int i = 0; i < CPU_REGISTER_COUNT; i++) {
		struct value *value = &machine->registers[i];

		if (!(arch.caller_saved & CPU_BIT(i)))
			continue;
		/* Code reads such a register after a call only if the compiler knows that it is spared, or a result. */
		if (i != arch.results[0] && !value->on_stack && (value->known || caller->kind == SYMBOL_USER))
			value->doubtful = true;
		else
			*value = (struct value){ .origin = ORIGIN_CALL, .step = step, .home = i };
	}
	machine->flags = (struct flags){ .step = step, .left = machine->registers[arch.results[0]] };
}

static void tell(struct value *copy, const struct value *value, uint64_t number, bool doubtful)
{
	if (!same_value(copy, value))
		return;
	copy->number = number;
	copy->known = true;
	copy->doubtful = doubtful;
	copy->on_stack = false;
}

static void tell_copies(struct machine *machine, struct value value, uint64_t number, bool doubtful)
{
	for (int i = 0; i < CPU_REGISTER_COUNT; i++)
		if (i != arch.stack_pointer)
			tell(&machine->registers[i], &value, number, doubtful);
	for (size_t i = 0; i < machine->slot_count; i++)
		tell(&machine->slots[i].value, &value, number, doubtful);
	tell(&machine->flags.left, &value, number, doubtful);
	tell(&machine->flags.right, &value, number, doubtful);
}

void machine_assume(struct machine *machine, const struct value *value, uint64_t number)
{
	/* It may still be in the slot from which a later step loads it. */
	if (value->origin == ORIGIN_EARLIER && value->home == CPU_NO_REGISTER && !value->known)
		store(machine, (struct slot){ value->number, *value, WORD, false });
	tell_copies(machine, *value, number, false);
}

/* A compiler that has seen a register equal a constant uses it for that constant. */
void machine_branch(struct machine *machine, enum condition condition, bool taken)
{
	const struct flags *flags = &machine->flags;

	if (condition != (taken ? CONDITION_EQUAL : CONDITION_NOT_EQUAL) || flags->operation != OPERATION_COMPARE ||
	    flags->left.known || !flags->right.known || flags->right.doubtful)
		return;
	/* A callee's error stays the callee's, even after `if (err == -EAGAIN)`. */
	if (flags->left.origin != ORIGIN_CALL || !flags->right.number)
		tell_copies(machine, flags->left, sign_extended(flags->right.number, flags->size), true);
}

enum outcome machine_outcome(const struct machine *machine, enum condition condition)
{
	const struct flags *flags = &machine->flags;
	uint64_t left = flags->left.number, right = flags->right.number;

	if (condition == CONDITION_OTHER || !flags->left.known || flags->left.doubtful || !flags->right.known ||
	    flags->right.doubtful)
		return OUTCOME_OPEN;
	if (flags->operation == OPERATION_TEST) {
		left &= right;
		right = 0;
	} else if (flags->operation != OPERATION_COMPARE) {
		return OUTCOME_OPEN;
	}
	return condition_holds(condition, left, right, flags->size) ? OUTCOME_TRUE : OUTCOME_FALSE;
}

static uint64_t hash_value(const struct value *value, int64_t where)
{
	const uint64_t words[] = { where, value->number, value->doubtful };

	return value->known ? hash_bytes(words, sizeof(words)) : 0;
}

uint64_t machine_hash(const struct machine *machine)
{
	uint64_t hash = hash_value(&machine->flags.left, INT64_MAX);

	for (int i = 0; i < CPU_REGISTER_COUNT; i++)
		hash += hash_value(&machine->registers[i], INT64_MIN + i);
	for (size_t i = 0; i < machine->slot_count; i++)
		hash += hash_value(&machine->slots[i].value, machine->slots[i].offset);
	return hash;
}
