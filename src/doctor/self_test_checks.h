/* The two ways to read the LBR. Each fills in a check, or gives the error that kept it from doing so. */
#pragma once

#include "doctor/self_test.h"
#include "doctor/self_test_code.h"

/* This process must be bound to one CPU of the check's kind of core. */
struct self_trial {
	struct host *host;
	const struct test_machine *machine;
	const struct known_code *code;
	struct arena *arena;
	struct branch_filter filter;
	bool checks_kinds;
};

must_check struct error *check_snapshots(const struct self_trial *trial, struct self_check *check);
must_check struct error *check_samples(const struct self_trial *trial, struct self_check *check);
