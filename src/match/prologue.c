#include "match/prologue.h"

#define WORD 8
#define STEPS_MAX 256
/* A larger frame is made in several steps, with a probe of the stack between them. */
#define FRAME_STEP_MAX 4096
#define NO_ADDRESS INT64_MIN

struct content {
	struct byte_origin bytes[WORD];
	int64_t address; /* from the stack pointer at the entry, or NO_ADDRESS */
};

struct stored_byte {
	int64_t address;
	struct byte_origin origin;
};

struct trace {
	struct content registers[CPU_REGISTER_COUNT];
	struct content first_written[CPU_REGISTER_COUNT];
	uint16_t written;
	vec(struct stored_byte) stores;
	bool is_settled; /* it stands for the end of the prologue, so the first write to a place counts */
	int64_t frame_stack_pointer, frame_base;
};

static const struct content unknown = { .address = NO_ADDRESS };

static struct byte_origin stack_byte(const struct trace *trace, int64_t address, bool takes_first)
{
	struct byte_origin origin = { address >= WORD ? PIECE_MEMORY : PIECE_NOWHERE, arch.stack_pointer,
				      .number = address };

	vec_each (store, &trace->stores) {
		if (store->address == address && takes_first)
			return store->origin;
		origin = store->address == address ? store->origin : origin;
	}
	return origin;
}

static int64_t displaced(int64_t address, int64_t distance)
{
	return address == NO_ADDRESS || distance != (int32_t)distance ? NO_ADDRESS : address + distance;
}

static int64_t address_of(const struct trace *trace, const struct effect_operand *operand)
{
	return operand->kind == OPERAND_MEMORY && operand->base != CPU_NO_REGISTER
		       ? displaced(trace->registers[operand->base].address, operand->number)
		       : NO_ADDRESS;
}

static struct content read_operand(const struct trace *trace, const struct effect_operand *operand)
{
	int64_t address = address_of(trace, operand);
	struct content content = unknown;

	for (size_t i = 0; i < MIN(operand->size, WORD); i++) {
		if (operand->kind == OPERAND_REGISTER)
			content.bytes[i] = trace->registers[operand->base].bytes[i];
		else if (address != NO_ADDRESS)
			content.bytes[i] = stack_byte(trace, address + (int64_t)i, false);
	}
	if (operand->kind == OPERAND_REGISTER && operand->size == WORD)
		content.address = trace->registers[operand->base].address;
	return content;
}

static void write_register(struct trace *trace, uint8_t number, struct content content)
{
	if (!(trace->written & CPU_BIT(number)))
		trace->first_written[number] = content;
	trace->written |= CPU_BIT(number);
	trace->registers[number] = content;
}

static void write_operand(struct trace *trace, const struct effect_operand *operand, struct content content)
{
	int64_t address = address_of(trace, operand);

	if (operand->kind == OPERAND_REGISTER)
		write_register(trace, operand->base, content);
	for (int64_t i = 0; address != NO_ADDRESS && i < operand->size; i++)
		vec_push(&trace->stores, { address + i, i < WORD ? content.bytes[i] : unknown.bytes[0] });
}

static void run(struct trace *trace, const struct effects *effects)
{
	const struct effect_operand top = { OPERAND_MEMORY, arch.stack_pointer, WORD, 0 };
	int64_t *stack_pointer = &trace->registers[arch.stack_pointer].address;
	struct content made = unknown;

	if (effects->operation == OPERATION_MOVE || effects->operation == OPERATION_MOVE_SIGNED)
		made = read_operand(trace, &effects->source);
	else if (effects->operation == OPERATION_ADDRESS)
		made.address = address_of(trace, &effects->source);
	else if (effects->operation == OPERATION_ADD)
		made.address = displaced(read_operand(trace, &effects->target).address, effects->source.number);
	if (effects->operation == OPERATION_PUSH) {
		made = read_operand(trace, &effects->target);
		*stack_pointer = displaced(*stack_pointer, -WORD);
		write_operand(trace, &top, made);
	} else if (effects->operation != OPERATION_NONE && effects->operation != OPERATION_COMPARE &&
		   effects->operation != OPERATION_TEST) {
		write_operand(trace, &effects->target, made);
	}
	if (effects->operation == OPERATION_EXCHANGE)
		write_operand(trace, &effects->source, unknown);
	if (effects->operation == OPERATION_POP || effects->operation == OPERATION_LEAVE)
		*stack_pointer = NO_ADDRESS;
	for (uint8_t number = 0; number < CPU_REGISTER_COUNT; number++)
		if (effects->clobbers & CPU_BIT(number))
			write_register(trace, number, unknown);
}

static bool moves_stack_pointer(const struct effects *effects)
{
	return effects->operation == OPERATION_PUSH ||
	       (effects->target.kind == OPERAND_REGISTER && effects->target.base == arch.stack_pointer &&
		effects->operation != OPERATION_COMPARE);
}

/* The stack pointer of the function's body, if its very first instructions make the whole frame. */
static int64_t frame_stack_pointer(const struct function_code *code)
{
	struct instruction instruction;
	bool is_in_setup = true;
	int64_t depth = 0;

	for (size_t at = 0; at < code->size && instruction_decode(code->bytes + at, code->size - at, at, &instruction);
	     at += instruction.size) {
		const struct effects effects = instruction_effects(code->bytes + at, instruction.size);
		bool is_step = effects.operation == OPERATION_PUSH ||
			       (effects.operation == OPERATION_ADD && llabs(effects.source.number) < FRAME_STEP_MAX);

		if (!moves_stack_pointer(&effects)) {
			is_in_setup &= !depth && instruction.flow == FLOW_PLAIN;
		} else if (!is_step || (!is_in_setup && !depth)) {
			return NO_ADDRESS;
		} else if (is_in_setup) {
			depth += effects.operation == OPERATION_PUSH ? -WORD : effects.source.number;
			is_in_setup = effects.operation == OPERATION_PUSH;
		}
	}
	return depth;
}

/* False if straight code does not lead to that offset. */
static bool run_until(struct trace *trace, const struct function_code *code, uint32_t offset)
{
	struct instruction instruction;
	size_t at = 0;

	for (uint8_t number = 0; number < CPU_REGISTER_COUNT; number++) {
		trace->registers[number].address = number == arch.stack_pointer ? 0 : NO_ADDRESS;
		for (uint16_t i = 0; i < WORD; i++)
			trace->registers[number].bytes[i] = (struct byte_origin){ PIECE_REGISTER, number, i, 0 };
	}
	for (int step = 0; step < STEPS_MAX && code->bytes && at < MIN(offset, code->size);
	     step++, at += instruction.size) {
		struct effects effects;

		if (!instruction_decode(code->bytes + at, code->size - at, at, &instruction) ||
		    instruction.flow != FLOW_PLAIN)
			break;
		effects = instruction_effects(code->bytes + at, instruction.size);
		/* By an epilogue, the frame is gone again. */
		if (trace->is_settled && (effects.operation == OPERATION_POP || effects.operation == OPERATION_LEAVE))
			break;
		run(trace, &effects);
	}
	return at == offset || (trace->is_settled && code->bytes);
}

static struct content register_content(const struct trace *trace, uint8_t number)
{
	struct content content = trace->registers[number];

	if (!trace->is_settled)
		return content;
	if (trace->first_written[number].bytes[0].home || !(arch.argument_set & CPU_BIT(number)))
		return trace->written & CPU_BIT(number) ? trace->first_written[number] : unknown;
	for (uint16_t i = 0; i < WORD; i++)
		content.bytes[i] = (struct byte_origin){ PIECE_REGISTER, number, i, 0 };
	return content;
}

static int64_t stack_address(const struct trace *trace, const struct piece *piece)
{
	if (piece->base == FRAME_BASE)
		return displaced(trace->frame_base, piece->number);
	if (piece->base == arch.stack_pointer && trace->is_settled)
		return displaced(trace->frame_stack_pointer, piece->number);
	return displaced(trace->registers[piece->base].address, piece->number);
}

/* A byte of what a pointer points to, if the pointer came whole in a register or on the stack. */
static struct byte_origin pointed_byte(const struct byte_origin *pointer, int64_t distance)
{
	const struct byte_origin *last = &pointer[WORD - 1];

	if (pointer->home != last->home || pointer->base != last->base)
		return unknown.bytes[0];
	if (pointer->home == PIECE_REGISTER && last->index == WORD - 1)
		return (struct byte_origin){ PIECE_MEMORY, pointer->base, .number = distance };
	if (pointer->home == PIECE_MEMORY && distance == (uint16_t)distance)
		return (struct byte_origin){ PIECE_POINTED, pointer->base, (uint16_t)distance, pointer->number };
	return unknown.bytes[0];
}

static struct byte_origin origin_of(const struct trace *trace, const struct piece *piece, uint16_t index)
{
	int64_t address = piece->home >= PIECE_MEMORY ? stack_address(trace, piece) : NO_ADDRESS;
	struct content held = piece->base == FRAME_BASE ? unknown : register_content(trace, piece->base);

	if (piece->home < PIECE_REGISTER)
		return (struct byte_origin){ index < WORD || piece->home != PIECE_CONSTANT ? piece->home
											   : PIECE_NOWHERE,
					     0, index, piece->number };
	if (piece->home == PIECE_REGISTER) {
		if (index >= WORD || (piece->number && held.bytes[index].home != PIECE_REGISTER))
			return unknown.bytes[0];
		held.bytes[index].number += piece->number;
		return held.bytes[index];
	}
	if (address == NO_ADDRESS)
		return piece->home == PIECE_MEMORY ? pointed_byte(held.bytes, (int32_t)piece->number + (int64_t)index)
						   : unknown.bytes[0];
	if (piece->home == PIECE_MEMORY)
		return stack_byte(trace, address + index, trace->is_settled);
	for (int64_t i = 0; i < WORD; i++)
		held.bytes[i] = stack_byte(trace, address + i, trace->is_settled);
	return pointed_byte(held.bytes, index);
}

static bool uses_stack(const struct pieces *pieces)
{
	for (size_t i = 0; i < pieces->count; i++)
		if (pieces->items[i].home >= PIECE_MEMORY)
			return true;
	return false;
}

void prologue_trace(const struct function_code *code, const struct whereabouts *whereabouts, struct byte_origin *bytes)
{
	struct trace trace = { .is_settled = whereabouts->offset == AFTER_PROLOGUE, .frame_base = NO_ADDRESS };
	bool is_reached = run_until(&trace, code, whereabouts->offset);

	trace.frame_stack_pointer =
		code->bytes && uses_stack(&whereabouts->pieces) ? frame_stack_pointer(code) : NO_ADDRESS;
	if (code->frame_base == CPU_NO_REGISTER)
		trace.frame_base = WORD;
	else if (code->frame_base == arch.stack_pointer)
		trace.frame_base = trace.frame_stack_pointer;
	else if (code->frame_base != FRAME_BASE)
		trace.frame_base = trace.registers[code->frame_base].address;
	for (const struct piece *piece = whereabouts->pieces.items;
	     piece && piece < whereabouts->pieces.items + whereabouts->pieces.count; piece++) {
		for (uint32_t i = 0; piece->home && i < piece->size; i++) {
			struct byte_origin origin = is_reached ? origin_of(&trace, piece, i) : unknown.bytes[0];

			/* It was passed, but its way from the entry is not known. */
			origin.home = origin.home ?: PIECE_OUT_OF_REACH;
			if (piece->home != PIECE_CONSTANT || !whereabouts->offset || trace.is_settled)
				bytes[piece->offset + i] = origin;
		}
	}
	vec_free(&trace.stores);
}
