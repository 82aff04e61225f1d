#include "event/branch.h"

const char *branch_kind_name(enum branch_kind kind)
{
	static const char *const names[] = { "jcc",	"rel_call", "ind_call", "return",
					     "ind_jmp", "rel_jmp",  "far",	"other_branches" };

	return kind < COUNT_OF(names) ? names[kind] : NULL;
}

const char *lbr_kind_name(enum lbr_kind kind)
{
	switch (kind) {
	case LBR_INTEL_LEGACY:
		return "Intel LBR";
	case LBR_INTEL_ARCH:
		return "Intel Arch LBR";
	case LBR_AMD_V2:
		return "AMD LbrExtV2";
	default:
		return "LBR of unknown kind";
	}
}

const char *branch_source_word(enum branch_source source)
{
	static const char *const words[] = { "none", "lbr", "soft", "breakpoints", "auto" };

	return words[source];
}
