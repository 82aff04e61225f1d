#include "match/arguments.h"

#include "abi/record.h"

#define WORD 8
#define NESTING_MAX 16

typedef vec(struct piece) piece_vec;

/* What is known of one parameter, byte by byte. */
struct parameter_bytes {
	uint32_t size;
	bool is_used[ARGUMENT_SIZE_MAX]; /* it is no padding */
	struct byte_origin described[ARGUMENT_SIZE_MAX], by_abi[ARGUMENT_SIZE_MAX];
};

static struct pieces one_piece(struct arena *arena, struct piece piece)
{
	return (struct pieces){ arena_memdup(arena, &piece, sizeof(piece)), 1 };
}

static struct pieces pieces_by_abi(const struct argument_location *location, uint32_t size, struct arena *arena)
{
	struct piece *pieces;

	if (location->home == UNREACHABLE)
		return one_piece(arena, (struct piece){ PIECE_OUT_OF_REACH, .size = size });
	if (location->home == ON_STACK)
		return one_piece(arena, (struct piece){ PIECE_MEMORY, arch.stack_pointer,
							WORD * (location->index + 1LL), 0, size });
	pieces = arena_alloc(arena, location->registers * sizeof(*pieces));
	for (uint32_t i = 0, offset = WORD * location->empty_words; i < location->registers; i++, offset += WORD)
		pieces[i] = (struct piece){ PIECE_REGISTER, arch.arguments[location->index + i], 0, offset,
					    MIN(WORD, size - offset) };
	return (struct pieces){ pieces, location->registers };
}

struct argument_plan arguments_by_abi(const struct type *prototype, struct arena *arena)
{
	struct members parameters = type_members(prototype);
	struct argument_plan plan = { arena_alloc(arena, parameters.count * sizeof(*plan.locations)),
				      .obeys_abi = true };

	plan.result_home = arch.locate_arguments(prototype, plan.locations);
	for (size_t i = 0; i < parameters.count; i++)
		plan.locations[i].pieces = pieces_by_abi(&plan.locations[i], parameters.items[i].type->size, arena);
	return plan;
}

struct argument_plan arguments_of_raw_go(const struct type *prototype, struct arena *arena)
{
	struct argument_plan plan = arguments_by_abi(prototype, arena);

	for (size_t i = 0; i < type_members(prototype).count; i++)
		plan.locations[i].pieces =
			one_piece(arena, (struct piece){ PIECE_REGISTER, arch.go.registers[i], .size = WORD });
	return plan;
}

/* The plan for the prototype as C would have to spell it, with pointers for what C++ passes by reference. */
static struct argument_plan arguments_as_in_c(const struct signature *signature, struct arena *arena)
{
	struct members declared = type_members(signature->prototype);
	struct member *passed = arena_alloc(arena, declared.count * sizeof(*passed));
	const struct type *result = signature->returns_by_reference
					    ? type_array_of(arena, &type_char, ARGUMENT_SIZE_MAX)
					    : signature->prototype->target;
	struct argument_plan plan;

	for (size_t i = 0; i < declared.count; i++)
		passed[i].type = signature->parameters[i].is_by_reference ? &type_register : declared.items[i].type;
	plan = arguments_by_abi(type_function(arena, result, (struct members){ passed, declared.count }, false), arena);
	for (size_t i = 0; i < declared.count; i++) {
		struct piece piece = signature->parameters[i].is_by_reference ? *plan.locations[i].pieces.items
									      : (struct piece){ 0 };

		if (piece.home < PIECE_REGISTER)
			continue;
		piece.home = piece.home == PIECE_REGISTER ? PIECE_MEMORY : PIECE_POINTED;
		piece.size = declared.items[i].type->size;
		plan.locations[i].pieces = one_piece(arena, piece);
	}
	return plan;
}

static void mark_used(const struct type *type, uint64_t offset, unsigned int depth, struct parameter_bytes *bytes)
{
	struct members members =
		type_is_aggregate(type) && depth < NESTING_MAX ? type_members(type) : (struct members){ 0 };
	bool is_leaf = !type_is_aggregate(type) || depth == NESTING_MAX;

	for (uint64_t at = offset; is_leaf && at < MIN(offset + type->size, bytes->size); at++)
		bytes->is_used[at] = true;
	for (const struct member *member = members.items; member && member < members.items + members.count; member++) {
		uint64_t first = offset + member->bit_offset / 8,
			 end = offset + (member->bit_offset + member->bit_size + 7ULL) / 8;

		for (uint64_t at = first; member->bit_size && at < MIN(end, bytes->size); at++)
			bytes->is_used[at] = true;
		if (!member->bit_size && first < bytes->size)
			mark_used(member->type, first, depth + 1, bytes);
	}
}

/* Whether each byte but the padding has at least that good a home. */
static bool are_all(const struct parameter_bytes *bytes, const struct byte_origin *origins, enum piece_home home)
{
	for (uint32_t i = 0; i < bytes->size; i++)
		if (bytes->is_used[i] && origins[i].home < home)
			return false;
	return true;
}

/* A list that begins later and in a register may be of a new value that the parameter was given. */
static bool tells_of_entry(const struct described_parameter *parameter)
{
	const struct whereabouts *first = parameter->whereabouts;

	return !first->offset || first->offset == AFTER_PROLOGUE ||
	       (first->pieces.count && first->pieces.items[0].home >= PIECE_MEMORY);
}

/* For a class that travels by reference, clang may describe the reference's place as the object's. */
static struct byte_origin behind_reference(struct byte_origin origin, uint16_t index)
{
	if (origin.home == PIECE_MEMORY && origin.base == arch.stack_pointer)
		return (struct byte_origin){ PIECE_POINTED, origin.base, index, origin.number - index };
	return origin.home == PIECE_REGISTER ? (struct byte_origin){ .home = PIECE_OUT_OF_REACH } : origin;
}

static void trace_bytes(const struct compiled_function *function, size_t index, const struct pieces *by_abi,
			struct parameter_bytes *bytes)
{
	const struct function_code code = { function->code, function->size, function->signature.frame_base };
	const struct described_parameter *parameter = &function->signature.parameters[index];
	const struct type *type = type_members(function->signature.prototype).items[index].type;

	*bytes = (struct parameter_bytes){ .size = type->size <= ARGUMENT_SIZE_MAX ? type->size : 0 };
	if (!bytes->size)
		return;
	mark_used(type, 0, 0, bytes);
	prologue_trace(&(struct function_code){ .frame_base = FRAME_BASE }, &(struct whereabouts){ 0, *by_abi },
		       bytes->by_abi);
	for (size_t i = parameter->count; i-- > 0;) {
		struct byte_origin found[ARGUMENT_SIZE_MAX] = { 0 };

		prologue_trace(&code, &parameter->whereabouts[i], found);
		for (uint32_t at = 0; at < bytes->size; at++) {
			if (parameter->is_by_reference)
				found[at] = behind_reference(found[at], at);
			if (found[at].home && !tells_of_entry(parameter))
				found[at].home = PIECE_OUT_OF_REACH;
			if (found[at].home > PIECE_OUT_OF_REACH || (found[at].home && !bytes->described[at].home))
				bytes->described[at] = found[at];
		}
	}
}

static bool is_same_origin(const struct byte_origin *one, const struct byte_origin *other)
{
	return one->home == other->home && one->base == other->base && one->index == other->index &&
	       one->number == other->number;
}

static bool contradicts_abi(const struct compiled_function *function, const struct parameter_bytes *bytes)
{
	bool may_be_dropped = function->signature.is_from_llvm && function->is_local;

	for (uint32_t i = 0; i < bytes->size; i++) {
		const struct byte_origin *described = &bytes->described[i];

		if (!bytes->is_used[i] || described->home == PIECE_OUT_OF_REACH)
			continue;
		if (described->home < PIECE_REGISTER
			    ? may_be_dropped
			    : bytes->by_abi[i].home >= PIECE_REGISTER && !is_same_origin(described, &bytes->by_abi[i]))
			return true;
	}
	return false;
}

static bool extends(const struct piece *piece, const struct byte_origin *origin, uint32_t offset)
{
	uint32_t distance = offset - piece->offset;

	if (piece->home != origin->home || piece->base != origin->base)
		return false;
	if (piece->home == PIECE_MEMORY)
		return origin->number == piece->number + distance;
	return origin->number == piece->number && origin->index == distance;
}

static struct pieces join_bytes(const struct parameter_bytes *bytes, const struct byte_origin *origins,
				struct arena *arena)
{
	cleanup_vec piece_vec pieces = { 0 };

	for (uint32_t i = 0; i < bytes->size; i++) {
		const struct byte_origin *origin = &origins[i];
		uint32_t end = pieces.count ? vec_last(&pieces)->offset + vec_last(&pieces)->size : 0;

		if (!bytes->is_used[i])
			continue;
		if (pieces.count && extends(vec_last(&pieces), origin, i))
			vec_last(&pieces)->size += i + 1 - end;
		else if (i >= end + origin->index)
			vec_push(&pieces,
				 { origin->home, origin->base, origin->number, i - origin->index, origin->index + 1U });
		else
			return one_piece(arena, (struct piece){ .home = PIECE_OUT_OF_REACH });
	}
	return (struct pieces){ vec_keep(arena, &pieces), pieces.count };
}

/* LLVM's callers pass anything for what the function does not use. */
static struct pieces choose_pieces(const struct compiled_function *function, const struct parameter_bytes *bytes,
				   bool obeys_abi, struct arena *arena)
{
	bool is_passed = are_all(bytes, bytes->described, PIECE_OUT_OF_REACH) ||
			 (obeys_abi && !function->signature.is_from_llvm);

	if (bytes->size && is_passed && obeys_abi && are_all(bytes, bytes->by_abi, PIECE_REGISTER))
		return join_bytes(bytes, bytes->by_abi, arena);
	if (bytes->size && are_all(bytes, bytes->described, PIECE_CONSTANT))
		return join_bytes(bytes, bytes->described, arena);
	return one_piece(arena, (struct piece){ .home = is_passed ? PIECE_OUT_OF_REACH : PIECE_NOWHERE });
}

/* Go gives each number and pointer in a result the next register. False if one goes elsewhere. */
static bool assign_go_registers(const struct type *type, uint32_t offset, unsigned int depth, piece_vec *pieces)
{
	struct members members = type_members(type);

	if (depth == NESTING_MAX || type->kind == TYPE_FLOAT || type->kind == TYPE_VOID || type->count > 1)
		return false;
	if (type->kind == TYPE_ARRAY)
		return !type->count || assign_go_registers(type->target, offset, depth + 1, pieces);
	if (!type_is_aggregate(type))
		return pieces->count < COUNT_OF(arch.go.registers) && type->size <= WORD &&
		       vec_push(pieces, { PIECE_REGISTER, arch.go.registers[pieces->count], 0, offset, type->size });
	for (size_t i = 0; i < members.count; i++)
		if (members.items[i].bit_offset / 8 + members.items[i].type->size > type->size ||
		    !assign_go_registers(members.items[i].type, offset + members.items[i].bit_offset / 8, depth + 1,
					 pieces))
			return false;
	return true;
}

static void plan_result(const struct signature *signature, struct argument_plan *plan, struct arena *arena)
{
	const struct type *type = signature->prototype->target;
	cleanup_vec piece_vec pieces = { 0 };

	if (type->size && !type_is_aggregate(type) && type->kind != TYPE_ARRAY && type->size <= WORD)
		return;
	if (!type->size)
		plan->result_home = RESULT_NONE;
	else if (signature->convention == CONVENTION_GO && type->size <= ARGUMENT_SIZE_MAX &&
		 assign_go_registers(type, 0, 0, &pieces))
		plan->result_home = RESULT_IN_PIECES;
	else if (!plan->obeys_abi || type->size > PAYLOAD_MAX / 2)
		plan->result_home = RESULT_UNREACHABLE;
	plan->result = (struct pieces){ vec_keep(arena, &pieces), pieces.count };
}

struct argument_plan arguments_as_compiled(const struct compiled_function *function, struct arena *arena)
{
	size_t count = type_members(function->signature.prototype).count;
	cleanup_free struct parameter_bytes *bytes = xcalloc(count, sizeof(*bytes));
	struct argument_plan plan = arguments_as_in_c(&function->signature, arena);

	plan.obeys_abi = function->signature.convention == CONVENTION_C && !function->is_clone;
	for (size_t i = 0; i < count; i++) {
		trace_bytes(function, i, &plan.locations[i].pieces, &bytes[i]);
		plan.obeys_abi &= !contradicts_abi(function, &bytes[i]);
	}
	for (size_t i = 0; i < count; i++) {
		plan.locations[i].pieces = choose_pieces(function, &bytes[i], plan.obeys_abi, arena);
		plan.locations[i].words = ROUND_UP(bytes[i].size, WORD) / WORD;
	}
	plan_result(&function->signature, &plan, arena);
	return plan;
}
