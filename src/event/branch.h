/* Kinds of branches, and the recorder that saw them. */
#pragma once

#include "base/memory.h"

/* The numbers are part of the record format. */
enum branch_kind {
	BRANCH_JCC,
	BRANCH_REL_CALL,
	BRANCH_IND_CALL,
	BRANCH_RETURN,
	BRANCH_IND_JMP,
	BRANCH_REL_JMP,
	BRANCH_FAR,
	BRANCH_OTHER,
	BRANCH_UNKNOWN,
};

#define BRANCH_BIT(kind) (1U << (kind))
#define BRANCH_ALL (BRANCH_BIT(BRANCH_UNKNOWN) - 1)
#define BRANCH_CALLS (BRANCH_BIT(BRANCH_REL_CALL) | BRANCH_BIT(BRANCH_IND_CALL))
/* With all of these recorded, straight code leads from each branch to the next. */
#define BRANCH_NEAR (BRANCH_ALL & ~BRANCH_BIT(BRANCH_FAR) & ~BRANCH_BIT(BRANCH_OTHER))
/* The code alone does not tell where these went. */
#define BRANCH_UNTOLD (BRANCH_BIT(BRANCH_JCC) | BRANCH_BIT(BRANCH_IND_CALL) | BRANCH_BIT(BRANCH_IND_JMP))

static inline bool branch_kind_is_call(enum branch_kind kind)
{
	return kind == BRANCH_REL_CALL || kind == BRANCH_IND_CALL;
}

/* Of the BPF program at the entry of a call whose exit is hooked too. A rebuilt path begins after its entries. */
#define ENTRY_PROGRAM_NAME "lbrtrace_entry"

/* Which branches the user wants. */
struct branch_filter {
	uint32_t kinds; /* of BRANCH_BIT() */
	bool call_stack;
};

/* Whether paths have to be completed from the code. */
static inline bool lbr_is_rebuilt(struct branch_filter wanted, struct branch_filter recorded)
{
	return wanted.kinds == BRANCH_ALL && (recorded.kinds & BRANCH_NEAR) != BRANCH_NEAR;
}

enum branch_source {
	SOURCE_NONE,
	SOURCE_LBR,
	SOURCE_SOFT,
	SOURCE_BREAKPOINTS,
	SOURCE_AUTO, /* only in a request */
};

/* Whether its paths come as hits in a task's log. */
static inline bool source_logs_hits(enum branch_source source)
{
	return source == SOURCE_SOFT || source == SOURCE_BREAKPOINTS;
}

enum lbr_kind {
	LBR_UNKNOWN, /* it works, but the CPU is none that we know */
	LBR_INTEL_LEGACY,
	LBR_INTEL_ARCH,
	LBR_AMD_V2,
};

struct lbr_setup {
	enum lbr_kind kind;
	uint32_t depth;
	bool hybrid;
	struct branch_filter recorded; /* what the hardware was asked for: a superset of what is wanted */
};

/* A word of `lbr filter`: "jcc", "rel_call". NULL for BRANCH_UNKNOWN. */
const char *branch_kind_name(enum branch_kind kind);
/* As --branch-source spells it. */
const char *branch_source_word(enum branch_source source);
const char *lbr_kind_name(enum lbr_kind kind);
