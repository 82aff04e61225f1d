#include "sym/locals.h"

#include <dwarf.h>

#include "arch/arch.h"
#include "base/text.h"
#include "sym/die.h"

struct search {
	struct dwarf_types *types;
	uint64_t address;
	local_variable_vec *locals;
	struct die_walk walk;
	bool counts_from_frame; /* the function's offsets do, and not from a register */
};

/* NULL unless the location is a single operation. */
static const Dwarf_Op *operation_at(Dwarf_Die *die, unsigned int name, uint64_t address)
{
	Dwarf_Attribute attribute;
	Dwarf_Op *operations;
	size_t count;

	if (!dwarf_attr(die, name, &attribute) ||
	    dwarf_getlocation_addr(&attribute, address, &operations, &count, 1) != 1)
		return NULL;
	return count == 1 ? operations : NULL;
}

static void add_variable(struct search *search, Dwarf_Die *die)
{
	struct local_variable local = { dwarf_diename(die), .holder = CPU_NO_REGISTER };
	/* Macros give their own variables such names. */
	bool is_named = local.name && !starts_with(local.name, "_");
	const Dwarf_Op *place = is_named ? operation_at(die, DW_AT_location, search->address) : NULL;

	if (place && place->atom >= DW_OP_reg0 && place->atom < DW_OP_reg0 + CPU_REGISTER_COUNT)
		local.holder = arch.dwarf.registers[place->atom - DW_OP_reg0];
	else if (place && place->atom == DW_OP_fbreg && search->counts_from_frame)
		local.frame_offset = (int64_t)place->number;
	else
		return;
	local.type = dwarf_variable_type(search->types, die);
	if (local.type)
		vec_push(search->locals, local);
}

static void search_scope(struct search *search, Dwarf_Die *scope, unsigned int depth)
{
	bool is_code = dwarf_tag(scope) != DW_TAG_compile_unit && dwarf_tag(scope) != DW_TAG_namespace;

	if (dwarf_tag(scope) == DW_TAG_subprogram) {
		const Dwarf_Op *base = operation_at(scope, DW_AT_frame_base, search->address);

		search->counts_from_frame = base && base->atom == DW_OP_call_frame_cfa;
	}
	die_each_child (child, scope) {
		int tag = dwarf_tag(child);

		if (!die_walk_step(&search->walk, child, depth))
			return;
		if (is_code && (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter))
			add_variable(search, child);
		else if (tag == DW_TAG_namespace || dwarf_haspc(child, search->address) > 0)
			search_scope(search, child, depth + 1);
	}
}

void locals_at(struct dwarf_types *types, Dwarf_Die *root, uint64_t address, local_variable_vec *locals)
{
	search_scope(&(struct search){ .types = types, .address = address, .locals = locals }, root, 0);
}
