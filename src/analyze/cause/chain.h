/*
 * The functions that an error came up through. They are found from where each returned to, and not from the number
 * alone, since callees fail harmlessly with the same errno.
 */
#pragma once

#include "event/catalog.h"

/* What the survey saw of one function that returned an errno. */
struct failed_exit {
	uint64_t function, returns_to;
	int code;
};

typedef vec(struct failed_exit) failed_exit_vec;

struct link {
	const struct symbol *function;
	uint64_t site;	/* in the call or jump to the next link; 0 if that is unknown */
	bool is_proved; /* its code shows that it fails whenever the next link does */
	bool is_unseen; /* it takes no probes */
};

typedef vec(struct link) link_vec;

/* Appends the links, outermost first, from the `exits` before a failure with `code`. It ends above stock checks. */
void chain_find(struct catalog *catalog, const failed_exit_vec *exits, int code, link_vec *chain);
/* The position from which it takes paths to confirm a chain that is not empty. */
size_t chain_first_doubt(const link_vec *chain);
/* Or jumps to it. */
bool calls_directly(struct catalog *catalog, const struct symbol *caller, const struct symbol *callee);
/* Appends the direct callees whose failure with `code` becomes that of `function`, unless they are there already. */
void add_error_sources(struct catalog *catalog, const struct symbol *function, int code, u64_vec *sources);

static inline bool addresses_hold(const u64_vec *addresses, uint64_t address)
{
	vec_each (each, addresses)
		if (*each == address)
			return true;
	return false;
}

static inline void addresses_add(u64_vec *addresses, uint64_t address)
{
	if (!addresses_hold(addresses, address))
		vec_push(addresses, address);
}
