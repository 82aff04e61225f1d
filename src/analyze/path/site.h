/*
 * An address with what its code tells: whether it is a hook's or a thunk's, and where it can lead. Symbols and code
 * come from the catalog, and each function says what it answers without them.
 */
#pragma once

#include "arch/arch.h"
#include "event/catalog.h"

#define TAIL_GROUP_MAX 16

enum code_role {
	CODE_ORDINARY,
	CODE_TRAMPOLINE,  /* of BPF or ftrace; also all code that has no symbol */
	CODE_RETURN_HOOK, /* what a kretprobe puts in place of the return address */
	CODE_OWN_PROGRAM,
	CODE_HOOK_HELPER,	 /* kernel functions that run only for hooks */
	CODE_TRACEPOINT_HANDLER, /* between a tracepoint and the programs on it */
	CODE_INDIRECT_THUNK,
	CODE_RETURN_THUNK,
	CODE_INTERRUPT_ENTRY,
	CODE_TASK_SWITCH,
};

struct site {
	uint64_t address;
	const struct symbol *symbol;
	enum code_role role;
};

/* A function, and those that it gets to by direct jumps alone. All of them run in one call. */
struct tail_group {
	const struct symbol *functions[TAIL_GROUP_MAX]; /* the function first */
	size_t count;
	bool is_open; /* there may be more, as behind a pointer */
};

struct site site_at(struct catalog *catalog, uint64_t address);
/* For the target of a call. One that a mitigation has moved into the padding before a function gives that function. */
struct site site_entered_at(struct catalog *catalog, uint64_t address);
/* The same for a call, also where the padding counts as the end of the symbol before. */
struct site site_called_at(struct catalog *catalog, uint64_t address);

static inline bool site_in_hook(const struct site *site)
{
	return site->role == CODE_TRAMPOLINE || site->role == CODE_RETURN_HOOK || site->role == CODE_OWN_PROGRAM;
}

static inline bool site_in_tracer(const struct site *site)
{
	return site_in_hook(site) || site->role == CODE_HOOK_HELPER || site->role == CODE_TRACEPOINT_HANDLER;
}

static inline bool site_in_thunk(const struct site *site)
{
	return site->role == CODE_INDIRECT_THUNK || site->role == CODE_RETURN_THUNK;
}

static inline bool site_has_offset(const struct site *site, uint64_t offset)
{
	return site->symbol && site->address - site->symbol->start == offset;
}

static inline bool site_is_start(const struct site *site)
{
	return site_has_offset(site, 0);
}

/* Where a function calls its entry hook, or jumps to it. */
static inline bool site_is_hook_call(const struct site *site)
{
	return !site_in_hook(site) && (site_is_start(site) || site_has_offset(site, arch.landing_pad_size));
}

/* Where a function goes on after its entry hook. */
static inline bool site_follows_hook_call(const struct site *site)
{
	return !site_in_hook(site) &&
	       (site_has_offset(site, arch.call_size) || site_has_offset(site, arch.landing_pad_size + arch.call_size));
}

/* Whether hooks call this, although other code does too. */
bool site_serves_hooks(const struct site *site);
/* Of those, whether it is one that a hook calls at its end. */
bool site_releases_for_hooks(const struct site *site);
/* Whether both are one function, to which its .cold part belongs. False if either is NULL. */
bool same_function(const struct symbol *a, const struct symbol *b);
must_check bool site_decode(struct catalog *catalog, const struct site *site, struct instruction *instruction);
/* Whether a tracer has put it on a function's ftrace site. Newer kernels jump to a trampoline that has fexit. */
bool goes_to_entry_hook(struct catalog *catalog, const struct instruction *instruction);
/* Whether the CPU can get from `start` to `end` without taking a branch. Code that is unknown is given the benefit. */
bool runs_straight(struct catalog *catalog, const struct site *start, const struct site *end);
/* Whether `function` holds a direct jump to the start of `target`. */
bool has_tail_jump(struct catalog *catalog, const struct symbol *function, const struct symbol *target);
struct tail_group tail_group_of(struct catalog *catalog, const struct symbol *function);
bool tail_group_holds(const struct tail_group *group, const struct symbol *function);
/* Whether `function` can get to `target` by jumps alone. True where that cannot be ruled out. */
bool may_end_in(struct catalog *catalog, const struct symbol *function, const struct symbol *target);
