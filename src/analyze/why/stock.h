/* The kernel's stock checks, known by name. People stop at the call to one, since its inside tells nothing new. */
#pragma once

#include "sym/place.h"

#define NO_CAPABILITY (-1)

enum meaning_kind {
	MEANING_NONE,
	MEANING_CAPABILITY,
	MEANING_DESCRIPTOR,	    /* it is not open */
	MEANING_DESCRIPTOR_OR_PATH, /* or only as a path, which this look-up refuses */
	MEANING_USER_ADDRESS,
	MEANING_NUMBER,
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
	bool returns_errno;	     /* of a capability check; the others return whether it is granted */
};

/* NULL for any other function, and for NULL. */
const struct stock_check *stock_check_of(const struct symbol *function);

static inline bool is_stock_check(const struct symbol *function)
{
	return stock_check_of(function);
}
