/* The kernel's stock checks, known by name. People stop at the call to one, since its inside tells nothing new. */
#pragma once

#include "analyze/why/machine.h"

#define NO_CAPABILITY (-1)

enum meaning_kind {
	MEANING_NONE,
	MEANING_CAPABILITY,
	MEANING_DESCRIPTOR,	    /* it is not open */
	MEANING_DESCRIPTOR_OR_PATH, /* or only as a path, which this look-up refuses */
	MEANING_USER_ADDRESS,
	MEANING_NUMBER,
	MEANING_MEMORY,
};

/* What it means that a stock check failed. */
struct why_meaning {
	enum meaning_kind kind;
	int capability; /* or NO_CAPABILITY, if it is not known */
};

struct stock_check {
	const char *pattern;
	struct why_meaning meaning;
	uint8_t capability_argument; /* counted from 1; 0 if none names it */
	int8_t failure;		     /* what it returns when it fails, for example; the logical opposite is a success */
};

/* NULL for any other function, and for NULL. */
const struct stock_check *stock_check_of(const struct symbol *function);
/* The same by the name in the source, for a check that was inlined. */
const struct stock_check *stock_check_named(const char *name);
/* What it would mean if `callee` failed, called in the state of `machine`. */
struct why_meaning stock_meaning(const struct symbol *callee, const struct machine *machine);
/* Whether it is a capability whose purpose is to let a task past a file's permissions. */
bool is_override(struct why_meaning meaning);

static inline bool is_stock_check(const struct symbol *function)
{
	return stock_check_of(function);
}
