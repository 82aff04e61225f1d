#include "analyze/condition/state.h"

#define WORD sizeof(uint64_t)
#define SLOTS_MAX 256
#define STACK_PARAMETERS_MAX 8
/* Beyond this, an offset is not one in a stack, and sums of such offsets cannot overflow. */
#define STACK_REACH (1 << 24)

static void begin_stack(struct state *state)
{
	state->stack = term_new(state->arena, (struct term){ TERM_STACK, .size = WORD });
	state->registers[arch.stack_pointer] = state->stack;
	state->slots.count = 0;
	state->lowest_shared = INT64_MAX;
}

void state_reset(struct state *state)
{
	for (size_t i = 0; i < CPU_REGISTER_COUNT; i++)
		state->registers[i] = term_unknown(state->arena, WORD);
	state->private_area = term_new(state->arena, (struct term){ TERM_PRIVATE_AREA, .size = WORD });
	state->flags = (struct term_flags){ 0 };
	state->frame = NULL;
	state->is_syscall = false;
	begin_stack(state);
	/* What was shared before is not known. */
	state->lowest_shared = INT64_MIN;
}

bool state_stack_offset(const struct state *state, struct term *address, int64_t *offset)
{
	*offset = 0;
	return term_without_offset(address, offset) == state->stack && *offset > -STACK_REACH && *offset < STACK_REACH;
}

static void forget_slots(struct state *state, int64_t start, int64_t end)
{
	size_t kept = 0;

	vec_each (slot, &state->slots)
		if (slot->offset >= end || slot->offset + slot->size <= start)
			state->slots.items[kept++] = *slot;
	state->slots.count = kept;
}

void state_forget_shared(struct state *state)
{
	forget_slots(state, state->lowest_shared, INT64_MAX);
}

void state_pass_gap(struct state *state, struct gap_effects gap)
{
	for (size_t i = 0; i < CPU_REGISTER_COUNT; i++)
		if (!(gap.spared & CPU_BIT(i)))
			state->registers[i] = term_unknown(state->arena, WORD);
	state->flags = (struct term_flags){ 0 };
	forget_slots(state, gap.spares_stack ? state->lowest_shared : INT64_MIN, INT64_MAX);
}

static struct term *plus(const struct state *state, struct term *term, int64_t number)
{
	return term_calculated(state->arena, CALC_ADD, term, term_number(state->arena, number, WORD), WORD);
}

void state_move_stack(struct state *state, int64_t distance)
{
	state->registers[arch.stack_pointer] = plus(state, state->registers[arch.stack_pointer], distance);
}

static struct term *use_register(const struct state *state, uint8_t number)
{
	struct term *term = state->registers[number];

	term->last = (struct sight){ state->executed->instruction.address, number };
	for (struct term *outer = term; outer->kind >= TERM_NARROWED && outer->kind <= TERM_PARTIAL;
	     outer = outer->left)
		outer->left->last = term->last;
	return term;
}

static struct term *address_of(const struct state *state, const struct term_operand *operand)
{
	struct arena *arena = state->arena;
	uint64_t start = operand->is_relative ? instruction_end(&state->executed->instruction) : 0;
	struct term *address = operand->is_private ? state->private_area : term_number(arena, 0, WORD);

	/* User code is not where its file says. */
	if (location_object(start))
		return term_unknown(arena, WORD);
	if (operand->base != CPU_NO_REGISTER)
		address = term_calculated(arena, CALC_ADD, address, use_register(state, operand->base), WORD);
	if (operand->index != CPU_NO_REGISTER)
		address = term_calculated(arena, CALC_ADD, address,
					  term_calculated(arena, CALC_MULTIPLY, use_register(state, operand->index),
							  term_number(arena, operand->scale, WORD), WORD),
					  WORD);
	return plus(state, address, (int64_t)(start + operand->number));
}

static void keep_slot(struct state *state, int64_t offset, uint8_t size, struct term *term)
{
	forget_slots(state, offset, offset + size);
	if (state->slots.count < SLOTS_MAX)
		vec_push(&state->slots, { offset, size, term });
}

/* The parameter that lies at an address, in the caller's part of the stack or in a system call's registers; or NULL. */
static struct term *parameter_at(const struct state *state, struct term *address)
{
	struct term model = { TERM_PARAMETER, .size = WORD, .call = state->frame };
	int64_t offset = 0;
	const struct term *base = term_without_offset(address, &offset);

	if (!state->frame)
		return NULL;
	for (size_t i = 0; state->is_syscall && base == state->frame->parameters[0] && i < SYSCALL_PARAMETERS_MAX; i++)
		if ((size_t)offset == arch.syscalls.block.parameters[i])
			model.number = FIRST_SYSCALL_PARAMETER + i;
	offset = (int64_t)((uint64_t)offset - state->frame->frame);
	if (base == state->frame->stack && offset >= 0 && offset % WORD == 0 && offset / WORD < STACK_PARAMETERS_MAX)
		model.number = ARGUMENT_REGISTERS + offset / WORD;
	return model.number ? term_new(state->arena, model) : NULL;
}

static struct term *load_anew(struct state *state, struct term *address, const struct term_operand *operand)
{
	uint64_t here = state->executed->instruction.address;
	struct term *load = state->newest_parameter = parameter_at(state, address);

	if (!load)
		load = term_new(state->arena, (struct term){ TERM_LOAD, .size = operand->size, .left = address,
							     .call = state->frame });
	load->origin = (struct sight){ here, operand->base };
	load->pointer = operand->base == CPU_NO_REGISTER ? NULL : state->registers[operand->base];
	return load;
}

static struct term *load(struct state *state, struct term *address, const struct term_operand *operand)
{
	struct term *loaded = NULL;
	int64_t offset;

	if (!state_stack_offset(state, address, &offset)) {
		vec_push(state->accesses, { address, operand->size });
		return load_anew(state, address, operand);
	}
	vec_each (slot, &state->slots) {
		int64_t skipped = offset - slot->offset;

		if (skipped >= 0 && skipped + operand->size <= slot->size)
			loaded = term_calculated(state->arena, CALC_SHIFT_RIGHT, slot->term,
						 term_number(state->arena, 8 * skipped, 1), slot->size);
	}
	if (!loaded) {
		loaded = load_anew(state, address, operand);
		keep_slot(state, offset, operand->size, loaded);
	}
	return loaded;
}

/* A plain load may be from a device, so a gauge reads the register afterwards and never that memory. */
static struct term *read_memory(struct state *state, const struct term_operand *operand, bool is_plain_load)
{
	const struct reading *reading = state->reading;
	struct term *term = load(state, address_of(state, operand), operand);

	if (is_plain_load || operand->is_private)
		return term;
	term->last = (struct sight){ state->executed->instruction.address, CPU_NO_REGISTER };
	if (reading && reading->has_memory && reading->operand_offset + operand->size <= WORD) {
		term->has_word = true;
		term->word = reading->memory;
		term->offset_in_word = reading->operand_offset;
		state->is_contradicted |= !term_learn(term, term->word >> 8 * term->offset_in_word, operand->size);
	}
	return term;
}

static struct term *read_operand(struct state *state, const struct term_operand *operand, bool is_plain_load)
{
	struct arena *arena = state->arena;
	struct term *term;

	if (operand->kind == OPERAND_IMMEDIATE)
		return term_number(arena, operand->number, WORD);
	if (operand->kind == OPERAND_OTHER)
		return term_unknown(arena, WORD);
	if (operand->kind == OPERAND_MEMORY)
		term = read_memory(state, operand, is_plain_load);
	else
		term = use_register(state, operand->base);
	if (operand->is_second_byte)
		term = term_calculated(arena, CALC_SHIFT_RIGHT, term, term_number(arena, 8, 1), sizeof(uint32_t));
	return term_narrowed(arena, term, operand->size);
}

static void share(struct state *state, struct term *term)
{
	int64_t offset;

	if (state_stack_offset(state, term, &offset))
		state->lowest_shared = MIN(state->lowest_shared, offset);
}

static bool lies_on_stack(const struct state *state, const struct term *address)
{
	return address == state->stack || (term_is(address, CALC_ADD) && (lies_on_stack(state, address->left) ||
									  lies_on_stack(state, address->right)));
}

static void store(struct state *state, struct term *address, uint8_t size, struct term *term)
{
	int64_t offset;

	if (state_stack_offset(state, address, &offset)) {
		keep_slot(state, offset, size, term);
	} else if (lies_on_stack(state, address)) {
		forget_slots(state, offset, INT64_MAX);
	} else {
		vec_push(state->accesses, { address, size });
		state_forget_shared(state);
	}
}

static void set_register(struct state *state, uint8_t number, struct term *term)
{
	int64_t offset;

	if (number == arch.stack_pointer && !state_stack_offset(state, term, &offset)) {
		begin_stack(state);
		return;
	}
	if (number != arch.stack_pointer && number != arch.frame_pointer)
		share(state, term);
	state->registers[number] = term;
}

static void write_operand(struct state *state, const struct term_operand *operand, struct term *term)
{
	const struct term *before = operand->kind == OPERAND_REGISTER ? state->registers[operand->base] : NULL;
	bool keeps_more;

	term = term_narrowed(state->arena, term, operand->size);
	if (operand->kind == OPERAND_MEMORY) {
		share(state, term);
		store(state, address_of(state, operand), operand->size, term);
	}
	if (!before)
		return;
	keeps_more = before->kind == TERM_NUMBER ? before->number != low_bytes(before->number, operand->size)
						 : before->size > operand->size;
	if (operand->is_second_byte || (operand->size < sizeof(uint32_t) && keeps_more && term->size < operand->size))
		term = term_unknown(state->arena, WORD);
	else if (operand->size < sizeof(uint32_t) && keeps_more)
		term = term_new(state->arena, (struct term){ TERM_PARTIAL, .size = WORD, .left = term });
	set_register(state, operand->base, term);
}

static void set_flags(struct state *state, enum flags_kind kind, struct term *left, struct term *right, uint8_t size)
{
	state->flags = (struct term_flags){ kind, left, right, size, state->executed->instruction.address };
}

struct term *state_comparison(const struct state *state, enum condition condition)
{
	const struct term_flags *flags = &state->flags;
	struct arena *arena = state->arena;
	struct term *left = flags->left, *zero = term_number(arena, 0, flags->size);
	enum condition family = condition & ~1U;
	unsigned int opposite = condition & 1;

	if (flags->kind == FLAGS_UNKNOWN || condition == CONDITION_OTHER)
		return term_unknown(arena, 1);
	if (flags->kind == FLAGS_BIT)
		return term_compared(arena,
				     family == CONDITION_BELOW ? CONDITION_NOT_EQUAL ^ opposite : CONDITION_OTHER, left,
				     zero, flags->size);
	if (flags->kind == FLAGS_DIFFERENCE && family != CONDITION_SIGN)
		return term_compared(arena, condition, left, flags->right, flags->size);
	if (flags->kind == FLAGS_DIFFERENCE)
		left = term_calculated(arena, CALC_SUBTRACT, left, flags->right, flags->size);
	if (family == CONDITION_SIGN)
		return term_compared(arena, CONDITION_LESS ^ opposite, left, zero, flags->size);
	if (family == CONDITION_EQUAL)
		return term_compared(arena, condition, left, zero, flags->size);
	if (flags->kind == FLAGS_SUM && family == CONDITION_BELOW)
		return term_compared(arena, condition, left, flags->right, flags->size);
	return term_unknown(arena, 1);
}

/* Compilers change single bits of a register through one of its bytes. */
static bool changes_bits_in_place(const struct computation *made)
{
	return made->calculation >= CALC_AND && made->calculation <= CALC_XOR &&
	       made->target.kind == OPERAND_REGISTER && made->target.size < sizeof(uint32_t) &&
	       made->left.kind == OPERAND_REGISTER && made->right.kind == OPERAND_IMMEDIATE;
}

static void change_bits(struct state *state, const struct computation *made)
{
	struct term *whole = state->registers[made->target.base];
	unsigned int shift = made->target.is_second_byte ? 8 : 0;
	uint64_t bits = low_bytes(made->right.number, made->target.size) << shift;
	uint8_t size = MAX(whole->size, sizeof(uint32_t));

	if (made->calculation == CALC_AND)
		bits |= ~(low_bytes(UINT64_MAX, made->target.size) << shift);
	set_register(
		state, made->target.base,
		term_calculated(state->arena, made->calculation, whole, term_number(state->arena, bits, size), size));
}

static void run_arithmetic(struct state *state, const struct computation *made, bool sets_flags)
{
	struct arena *arena = state->arena;
	enum calculation calculation = made->calculation == CALC_EXCHANGE_ADD ? CALC_ADD : made->calculation;
	uint8_t size = made->target.size;
	struct term *left = term_narrowed(arena, read_operand(state, &made->left, false), size), *right, *result;

	if (calculation == CALC_SWAP_BYTES)
		right = term_number(arena, 1, size);
	else if (are_one_register(&made->left, &made->right))
		right = left;
	else
		right = term_narrowed(arena, read_operand(state, &made->right, false), size);
	result = term_calculated(arena, calculation, left, right, size);
	if (sets_flags && calculation == CALC_SUBTRACT)
		set_flags(state, FLAGS_DIFFERENCE, left, right, size);
	else if (sets_flags && calculation == CALC_ADD)
		set_flags(state, FLAGS_SUM, result, left, size);
	else if (sets_flags && calculation >= CALC_AND && calculation <= CALC_XOR)
		set_flags(state, FLAGS_DIFFERENCE, result, term_number(arena, 0, size), size);
	else if (sets_flags)
		set_flags(state,
			  right->kind == TERM_NUMBER && calculation != CALC_MULTIPLY ? FLAGS_SIGN : FLAGS_UNKNOWN,
			  result, NULL, size);
	if (changes_bits_in_place(made))
		change_bits(state, made);
	else
		write_operand(state, &made->target, result);
	if (made->calculation == CALC_EXCHANGE_ADD)
		write_operand(state, &made->right, left);
}

static void test_bit(struct state *state, const struct computation *made)
{
	struct arena *arena = state->arena;
	uint8_t size = made->left.size;
	/* In memory, a bit that a register numbers may lie in any later word. */
	bool is_in_word = made->left.kind == OPERAND_REGISTER || made->right.kind == OPERAND_IMMEDIATE;
	struct term *word = is_in_word ? read_operand(state, &made->left, false) : term_unknown(arena, size);
	struct term *bit = term_calculated(arena, CALC_SHIFT_LEFT, term_number(arena, 1, size),
					   read_operand(state, &made->right, false), size);

	set_flags(state, is_in_word ? FLAGS_BIT : FLAGS_UNKNOWN, term_calculated(arena, CALC_AND, word, bit, size),
		  NULL, size);
	write_operand(state, &made->target, term_unknown(arena, size));
}

static struct term *chosen(struct state *state, const struct computation *made)
{
	struct arena *arena = state->arena;
	struct term model = { TERM_CHOICE, .size = made->target.size };
	uint64_t holds;

	model.chooser = state_comparison(state, made->condition);
	if (made->calculation == CALC_SET)
		return model.chooser;
	model.left = made->calculation == CALC_MASK ? term_number(arena, 0, model.size)
						    : read_operand(state, &made->left, false);
	model.right = made->calculation == CALC_MASK ? term_number(arena, UINT64_MAX, model.size)
						     : read_operand(state, &made->right, false);
	if (term_value(model.chooser, &holds))
		return holds ? model.right : model.left;
	return term_new(arena, model);
}

static void run_other(struct state *state, const struct effects *effects)
{
	const struct effect_operand *target = &effects->target;
	bool writes = effects->operation != OPERATION_NONE;
	int64_t offset;

	if (effects->operation == OPERATION_LEAVE) {
		set_register(state, arch.stack_pointer, plus(state, state->registers[arch.frame_pointer], WORD));
		set_register(state, arch.frame_pointer, term_unknown(state->arena, WORD));
	} else if (effects->operation == OPERATION_PUSH || effects->operation == OPERATION_POP) {
		state_move_stack(state, effects->operation == OPERATION_PUSH ? -(int64_t)WORD : (int64_t)WORD);
	}
	if (writes && target->kind == OPERAND_REGISTER)
		set_register(state, target->base, term_unknown(state->arena, WORD));
	if (effects->operation == OPERATION_EXCHANGE && effects->source.kind == OPERAND_REGISTER)
		set_register(state, effects->source.base, term_unknown(state->arena, WORD));
	if (writes && target->kind == OPERAND_MEMORY) {
		state_forget_shared(state);
		if (target->base != CPU_NO_REGISTER &&
		    state_stack_offset(state, plus(state, state->registers[target->base], target->number), &offset))
			forget_slots(state, offset, offset + target->size);
	}
	for (uint8_t i = 0; i < CPU_REGISTER_COUNT; i++)
		if (effects->clobbers & CPU_BIT(i))
			set_register(state, i, term_unknown(state->arena, WORD));
	if (effects->sets_flags)
		set_flags(state, FLAGS_UNKNOWN, NULL, NULL, 0);
}

static void run_stack(struct state *state, const struct computation *made)
{
	const struct term_operand top = { OPERAND_MEMORY, arch.stack_pointer, CPU_NO_REGISTER, .size = WORD };
	struct term *term = read_operand(state, made->calculation == CALC_PUSH ? &made->left : &top, true);

	state_move_stack(state, made->calculation == CALC_PUSH ? -(int64_t)WORD : (int64_t)WORD);
	if (made->calculation == CALC_PUSH)
		store(state, state->registers[arch.stack_pointer], WORD, term);
	else
		write_operand(state, &made->target, term);
}

void state_run(struct state *state)
{
	const struct executed *executed = state->executed;
	const struct computation made = arch.computation(executed->bytes, executed->instruction.size);
	const struct effects effects = instruction_effects(executed->bytes, executed->instruction.size);

	switch (made.calculation) {
	case CALC_OTHER:
		run_other(state, &effects);
		break;
	case CALC_MOVE:
		write_operand(state, &made.target, read_operand(state, &made.left, true));
		break;
	case CALC_MOVE_SIGNED:
		write_operand(state, &made.target,
			      term_extended(state->arena, read_operand(state, &made.left, true), made.left.size,
					    made.target.size));
		break;
	case CALC_ADDRESS:
		write_operand(state, &made.target,
			      made.left.kind == OPERAND_MEMORY ? address_of(state, &made.left)
							       : term_unknown(state->arena, WORD));
		break;
	case CALC_TEST_BIT:
		test_bit(state, &made);
		break;
	case CALC_SELECT:
	case CALC_SET:
	case CALC_MASK:
		write_operand(state, &made.target, chosen(state, &made));
		if (effects.sets_flags)
			set_flags(state, FLAGS_UNKNOWN, NULL, NULL, 0);
		break;
	case CALC_PUSH:
	case CALC_POP:
		run_stack(state, &made);
		break;
	default:
		run_arithmetic(state, &made, effects.sets_flags);
	}
}
