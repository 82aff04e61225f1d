/* What works on this machine, each thing proven by using it, and how to fix the rest. */
#pragma once

#include "base/vec.h"
#include "event/branch.h"
#include "host/host.h"

enum check_result {
	CHECK_OK,
	CHECK_LACKING,
	CHECK_UNTRIED, /* because an earlier check failed */
};

struct check {
	const char *name;
	enum check_result result;
	const char *detail;
	const char *fix;		    /* or NULL */
	const struct lbr_setup *lbr;	    /* of a working LBR; else NULL */
	int usable_depth, usable_raw_depth; /* of that LBR, by default and unfiltered; negative if unknown */
};

struct checkup {
	vec(struct check) checks;
	bool can_trace;	     /* anything at all */
	const char *verdict; /* one sentence on what that adds up to */
	struct arena arena;
};

/* Fills a zeroed checkup. Whatever it attaches is gone when it returns. */
void checkup_run(struct host *host, struct checkup *checkup);
void checkup_free(struct checkup *checkup);
