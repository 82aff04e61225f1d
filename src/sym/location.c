#include "sym/location.h"

#include <dwarf.h>

#include "arch/arch.h"
#include "sym/die.h"

/* Limits for damaged files. */
#define RANGES_MAX 64
#define OPERATIONS_MAX 256

static bool is_among(const Dwarf_Op *operation, unsigned int first, unsigned int count)
{
	return operation->atom - first < count;
}

/* What the first operation of a location names. */
static struct piece first_piece(const Dwarf_Op *first)
{
	int64_t number = (int64_t)first->number;

	if (is_among(first, DW_OP_reg0, CPU_REGISTER_COUNT))
		return (struct piece){ PIECE_REGISTER, .base = arch.dwarf.registers[first->atom - DW_OP_reg0] };
	if (is_among(first, DW_OP_breg0, CPU_REGISTER_COUNT))
		return (struct piece){ PIECE_MEMORY, arch.dwarf.registers[first->atom - DW_OP_breg0],
				       .number = number };
	if (first->atom == DW_OP_fbreg || first->atom == DW_OP_call_frame_cfa)
		return (struct piece){ PIECE_MEMORY, FRAME_BASE, .number = number };
	if (is_among(first, DW_OP_lit0, DW_OP_lit31 - DW_OP_lit0 + 1))
		return (struct piece){ PIECE_CONSTANT, .number = first->atom - DW_OP_lit0 };
	if (is_among(first, DW_OP_const1u, DW_OP_consts - DW_OP_const1u + 1))
		return (struct piece){ PIECE_CONSTANT, .number = number };
	if (is_among(first, DW_OP_reg0, DW_OP_regx - DW_OP_reg0 + 1))
		return (struct piece){ .home = PIECE_OUT_OF_REACH };
	return (struct piece){ .home = PIECE_NOWHERE };
}

static struct piece piece_of(const Dwarf_Op *operations, size_t count)
{
	struct piece piece = count ? first_piece(operations) : (struct piece){ 0 };
	unsigned int second = count == 2 ? operations[1].atom : DW_OP_nop;

	if (piece.home == PIECE_CONSTANT)
		piece.home = second == DW_OP_stack_value ? PIECE_CONSTANT : PIECE_NOWHERE;
	else if (piece.home == PIECE_MEMORY && second == DW_OP_deref)
		piece.home = PIECE_POINTED;
	else if (piece.home == PIECE_MEMORY && second == DW_OP_stack_value && piece.base != FRAME_BASE)
		piece.home = PIECE_REGISTER;
	else if (piece.home && count > 1)
		piece.home = PIECE_OUT_OF_REACH;
	return piece;
}

static struct pieces pieces_of(const Dwarf_Op *operations, size_t count, uint32_t size, struct arena *arena)
{
	cleanup_vec vec(struct piece) pieces = { 0 };
	uint32_t offset = 0;

	for (size_t first = 0, end; first < count && count <= OPERATIONS_MAX && offset < size; first = end + 1) {
		struct piece piece;

		for (end = first; end < count && operations[end].atom != DW_OP_piece;)
			if (operations[end++].atom == DW_OP_bit_piece)
				return (struct pieces){ 0 };
		piece = piece_of(operations + first, end - first);
		piece.offset = offset;
		piece.size = end < count ? MIN(operations[end].number, size - offset) : size - offset;
		offset += piece.size;
		vec_push(&pieces, piece);
	}
	return (struct pieces){ vec_keep(arena, &pieces), pieces.count };
}

static void read_constant(Dwarf_Die *die, uint32_t size, struct arena *arena, struct described_parameter *parameter)
{
	struct piece piece = { PIECE_CONSTANT, .size = size };
	Dwarf_Attribute attribute;
	Dwarf_Word number;

	if (dwarf_formudata(dwarf_attr(die, DW_AT_const_value, &attribute), &number))
		return;
	piece.number = (int64_t)number;
	parameter->whereabouts[parameter->count++].pieces =
		(struct pieces){ arena_memdup(arena, &piece, sizeof(piece)), 1 };
}

void location_read(Dwarf_Die *die, uint64_t start, uint64_t end, uint32_t size, struct arena *arena,
		   struct described_parameter *parameter)
{
	Dwarf_Addr base, from, to;
	Dwarf_Attribute attribute;
	Dwarf_Op *operations;
	ptrdiff_t next = 0;
	size_t count;

	if (!dwarf_attr(die, DW_AT_location, &attribute)) {
		read_constant(die, size, arena, parameter);
		return;
	}
	for (int i = 0; i < RANGES_MAX && parameter->count < WHEREABOUTS_MAX; i++) {
		next = dwarf_getlocations(&attribute, next, &base, &from, &to, &operations, &count);
		if (next <= 0)
			return;
		if (to == UINT64_MAX || (from >= start && from < end))
			parameter->whereabouts[parameter->count++] =
				(struct whereabouts){ to == UINT64_MAX ? AFTER_PROLOGUE : from - start,
						      pieces_of(operations, count, size, arena) };
	}
}
