#include "sym/frame_rule.h"

#include <dwarf.h>

#include "arch/arch.h"

static enum saved_fp find_saved(Dwarf_Frame *frame, int number, int64_t *offset)
{
	Dwarf_Op room[3], *operations;
	size_t count;

	if (dwarf_frame_register(frame, number, room, &operations, &count))
		return FP_LOST;
	if (!count)
		return FP_UNCHANGED;
	if (count != 2 || operations[0].atom != DW_OP_call_frame_cfa || operations[1].atom != DW_OP_plus_uconst)
		return FP_LOST;
	*offset = (int64_t)operations[1].number;
	return FP_ON_STACK;
}

bool frame_rule_at(Dwarf_CFI *table, uint64_t address, struct frame_rule *rule)
{
	cleanup_free Dwarf_Frame *frame = NULL;
	int64_t return_offset = 0;
	Dwarf_Op *base;
	size_t count;

	if (dwarf_cfi_addrframe(table, address, &frame) || dwarf_frame_cfa(frame, &base, &count) || count != 1 ||
	    base->atom != DW_OP_bregx ||
	    (base->number != arch.dwarf.frame_pointer && base->number != arch.dwarf.stack_pointer))
		return false;
	*rule = (struct frame_rule){ .based_on_fp = base->number == arch.dwarf.frame_pointer,
				     .base_offset = (int64_t)base->number2 };
	rule->fp = find_saved(frame, arch.dwarf.frame_pointer, &rule->fp_offset);
	return find_saved(frame, arch.dwarf.return_address, &return_offset) == FP_ON_STACK &&
	       return_offset == -(int64_t)sizeof(uint64_t);
}
