#include "analyze/path/entry.h"

#include "analyze/path/site.h"

enum branch_kind branch_kind_of_type(unsigned int type)
{
	switch (type) {
	case PERF_BR_UNKNOWN:
		return BRANCH_UNKNOWN;
	case PERF_BR_COND:
		return BRANCH_JCC;
	case PERF_BR_UNCOND:
		return BRANCH_REL_JMP;
	case PERF_BR_IND:
		return BRANCH_IND_JMP;
	case PERF_BR_CALL:
		return BRANCH_REL_CALL;
	case PERF_BR_IND_CALL:
		return BRANCH_IND_CALL;
	case PERF_BR_RET:
		return BRANCH_RETURN;
	case PERF_BR_SYSCALL:
	case PERF_BR_SYSRET:
	case PERF_BR_ERET:
	case PERF_BR_IRQ:
		return BRANCH_FAR;
	default:
		return BRANCH_OTHER;
	}
}

enum branch_kind branch_kind_of_flow(enum flow flow)
{
	static const enum branch_kind kinds[] = {
		[FLOW_PLAIN] = BRANCH_UNKNOWN,	   [FLOW_JCC] = BRANCH_JCC,	  [FLOW_REL_CALL] = BRANCH_REL_CALL,
		[FLOW_IND_CALL] = BRANCH_IND_CALL, [FLOW_RETURN] = BRANCH_RETURN, [FLOW_IND_JMP] = BRANCH_IND_JMP,
		[FLOW_REL_JMP] = BRANCH_REL_JMP,   [FLOW_FAR] = BRANCH_FAR,	  [FLOW_TRAP] = BRANCH_FAR,
	};

	return kinds[flow];
}

static bool decode_at(struct catalog *catalog, uint64_t address, struct instruction *instruction)
{
	return site_decode(catalog, &(struct site){ .address = address, .symbol = catalog_symbol(catalog, address) },
			   instruction);
}

enum branch_kind branch_kind_in_code(struct catalog *catalog, uint64_t from, uint64_t to)
{
	struct instruction instruction;

	if (!decode_at(catalog, from, &instruction) || (instruction.target && instruction.target != to))
		return BRANCH_UNKNOWN;
	/* Only an interrupt or a system call leads from one half of the address space to the other. */
	return to && (from ^ to) >> 63 ? BRANCH_FAR : branch_kind_of_flow(instruction.flow);
}

uint32_t branch_possible_kinds(struct catalog *catalog, uint64_t from, uint64_t to)
{
	enum code_role source = site_at(catalog, from).role, target = site_at(catalog, to).role;
	enum branch_kind kind = branch_kind_in_code(catalog, from, to);

	if (source == CODE_INDIRECT_THUNK)
		return BRANCH_BIT(BRANCH_IND_CALL) | BRANCH_BIT(BRANCH_IND_JMP);
	if (source == CODE_RETURN_THUNK || target == CODE_RETURN_THUNK)
		return BRANCH_BIT(BRANCH_RETURN);
	if (target == CODE_INDIRECT_THUNK)
		return BRANCH_BIT(kind == BRANCH_REL_CALL ? BRANCH_IND_CALL : BRANCH_IND_JMP);
	return kind == BRANCH_UNKNOWN ? BRANCH_ALL : BRANCH_BIT(kind);
}
