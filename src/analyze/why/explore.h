/* Looks down the side of a branch that did not run. */
#pragma once

#include "analyze/why/machine.h"
#include "base/bits.h"
#include "event/catalog.h"
#include "type/errno.h"

/* What a function returned: the low `size` bytes of `number`. Unknown if `size` is 0. */
struct result {
	uint64_t number;
	unsigned int size;
};

/* What counts as dropping a packet. */
struct doom {
	const struct symbol *freer; /* a callee that does so, besides the kernel's functions for it; or NULL */
	uint32_t reason;	    /* 0 for any */
	int64_t counters[2];	    /* or touching one of these members of a socket, by their offsets */
	size_t counter_count;
	bool is_throw; /* instead: the freer throws an exception */
};

bool doom_is_call(const struct doom *doom, const struct symbol *callee, const struct machine *machine);
bool doom_is_count(const struct doom *doom, const struct effects *effects);

/* What a side is judged by. All but the result, or else the doom, is optional. */
struct premises {
	const struct doom *doom; /* if it is set, it stands for the result */
	struct result result;
	const struct symbol *failing; /* a callee that always returns the result */
	const struct value *error;    /* a value that is some error on this side */
	bool denies_overrides;	      /* checks for a capability that overrides permissions fail */
};

enum prospect {
	PROSPECT_SAME, /* every way from there gives that result, or ends in a trap or a panic */
	PROSPECT_DIFFERENT,
	PROSPECT_UNKNOWN, /* there are too many ways, or the code cannot be read */
};

struct side_outlook {
	enum prospect prospect;
	bool may_succeed; /* or it gives what is not known. The search ends there, so the next two are incomplete. */
	bool returns;	  /* some way gives the result */
	bool fails_otherwise; /* with another known error, and not one that only asks to try again */
	int32_t instructions; /* that it took to tell */
};

/* What `function` could have returned, had it gone on at `address` in the state of `machine`. */
struct side_outlook explore_side(struct catalog *catalog, const struct symbol *function, uint64_t address,
				 const struct machine *machine, const struct premises *premises);
/* Whether `function` gives that result whatever it is passed. */
bool always_returns(struct catalog *catalog, const struct symbol *function, struct result result);
/* Whether an error says that the call was cut short and is to be made again. */
bool asks_to_retry(int code);

static inline bool value_is_result(const struct value *value, struct result result)
{
	return value->known && low_bytes(value->number ^ result.number, result.size) == 0;
}

/* The error that it is, as a positive number; else 0. */
static inline int result_errno(struct result result)
{
	/* A function without a prototype is taken to return a whole register, of which an int fills half. */
	unsigned int size = result.number <= UINT32_MAX ? sizeof(int) : result.size;
	int64_t number = result.size < sizeof(int) ? 0 : sign_extended(result.number, size);

	return number < 0 && number >= -MAX_ERRNO ? -number : 0;
}
