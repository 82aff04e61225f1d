/* Checks the LBR, through the code that tracing and sampling use, against branches that are known without it. */
#pragma once

#include "doctor/self_test_machine.h"

/* What no BPF program can be made to do. */
#define SELF_TEST_UNCOVERED (BRANCH_BIT(BRANCH_FAR) | BRANCH_BIT(BRANCH_OTHER))

enum self_result {
	SELF_OK,
	SELF_FAILED,
	SELF_UNSUPPORTED, /* the CPU or the kernel lacks it */
	SELF_NOT_RUN,	  /* something that the user can change is in the way */
};

/* A place is "FUNCTION+0xOFFSET" or "outside", and never an address. */
struct shown_branch {
	const char *from, *to, *kind;
};

struct self_check {
	const char *name;
	const struct core_kind *core; /* NULL if it is about them all */
	enum self_result result;
	const char *detail;
	/* Of a failure, newest first. The first `agreed` of them go together. */
	vec(struct shown_branch) expected, seen;
	size_t agreed;
};

enum self_verdict {
	VERDICT_PASSED, /* snapshots are right on each kind of core, and so is all else that it supports */
	VERDICT_FAILED,
	VERDICT_INCOMPLETE,
	VERDICT_NO_LBR,
};

struct self_test {
	struct test_machine machine;
	vec(struct self_check) checks;
	enum self_verdict verdict;
	struct arena arena;
};

/* Start with a zeroed one. */
void self_test_run(struct self_test *test, struct host *host);
void self_test_free(struct self_test *test);
