#include "sym/frame_rule.h"

#include <dwarf.h>

#include "base/memory.h"

enum {
	REGISTER_BP = 6,
	REGISTER_SP = 7,
	REGISTER_RETURN = 16,
};

static enum saved_bp find_saved(Dwarf_Frame *frame, int number, int64_t *offset)
{
	Dwarf_Op room[3], *operations;
	size_t count;

	if (dwarf_frame_register(frame, number, room, &operations, &count))
		return BP_LOST;
	if (!count)
		return BP_UNCHANGED;
	if (count != 2 || operations[0].atom != DW_OP_call_frame_cfa || operations[1].atom != DW_OP_plus_uconst)
		return BP_LOST;
	*offset = (int64_t)operations[1].number;
	return BP_ON_STACK;
}

bool frame_rule_at(Dwarf_CFI *table, uint64_t address, struct frame_rule *rule)
{
	cleanup_free Dwarf_Frame *frame = NULL;
	int64_t return_offset = 0;
	Dwarf_Op *base;
	size_t count;

	if (dwarf_cfi_addrframe(table, address, &frame) || dwarf_frame_cfa(frame, &base, &count) || count != 1 ||
	    base->atom != DW_OP_bregx || (base->number != REGISTER_BP && base->number != REGISTER_SP))
		return false;
	*rule = (struct frame_rule){ .based_on_bp = base->number == REGISTER_BP,
				     .base_offset = (int64_t)base->number2 };
	rule->bp = find_saved(frame, REGISTER_BP, &rule->bp_offset);
	return find_saved(frame, REGISTER_RETURN, &return_offset) == BP_ON_STACK &&
	       return_offset == -(int64_t)sizeof(uint64_t);
}
