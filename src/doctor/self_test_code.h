/*
 * BPF programs whose paths are fixed by construction. Their branches are found by following their JITed code, so
 * nothing that is known about them comes from the LBR.
 */
#pragma once

#include "event/branch.h"
#include "host/host.h"
#include "source/lbr/proof.h"

/* For an end of a branch that is somewhere outside the known code: in a thunk, or in the caller. */
#define ELSEWHERE 0

struct known_branch {
	uint64_t from;
	uint64_t to, to_last;  /* these differ for a tail call, which enters a prologue where the JIT sees fit */
	enum branch_kind kind; /* as the user thinks of it; unknown for the jump into a thunk */
	uint32_t recorded_as;  /* BRANCH_BIT() of each kind that the CPU may count it as */
	bool is_open;	       /* a call that has not returned when the path ends */
};

struct known_function {
	const char *name;
	uint64_t start, size;
	const uint8_t *code;
};

struct known_path {
	int program;
	uint32_t shows; /* BRANCH_BIT() of the kinds that come just before its end */
	vec(struct known_function) functions;
	vec(struct known_branch) branches; /* oldest first */
};

enum known_path_id {
	PATH_ROUNDS,  /* more jumps, calls and returns than any ring holds, then a snapshot */
	PATH_ENTRY,   /* a snapshot right after the kernel's indirect call */
	PATH_TAIL,    /* a snapshot right after an indirect jump */
	PATH_SAMPLED, /* the rounds, and no snapshot */
	PATH_COUNT,
};

struct known_code {
	int state, jumps, tail_target;
	struct known_path paths[PATH_COUNT];
	struct arena arena;
};

/* Close it whatever this returns. */
must_check struct error *known_code_open(struct known_code *code, struct host *host);
/* Runs it on the current CPU. `snapshot` may be NULL. */
must_check struct error *known_code_run(const struct known_code *code, enum known_path_id id,
					struct lbr_sample *snapshot);
void known_code_close(struct known_code *code);

/* NULL for an address outside the path's code. */
const struct known_function *known_function_at(const struct known_path *path, uint64_t address);
/* Fills in the branches. `tail_target` is the start of the program that it tail-calls, or 0. */
must_check struct error *known_path_follow(struct known_path *path, uint64_t tail_target);
