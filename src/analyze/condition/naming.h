/*
 * Names for what a condition starts from: parameters, members, globals, results and locals. What has no name is
 * shown as its register, or as a cast of its address.
 */
#pragma once

#include "analyze/condition/replay.h"

/* How tightly a piece of C holds together, the loosest first. */
enum binding {
	BINDS_CHOICE,
	BINDS_LOGIC,
	BINDS_BITS,
	BINDS_COMPARISON,
	BINDS_SUM,
	BINDS_PRODUCT,
	BINDS_PREFIX,
	BINDS_POSTFIX,
};

struct phrase {
	const char *text;
	enum binding binding;
	const struct type *type; /* NULL if it is unknown */
	const char *name;	 /* the last identifier in it, if it is a variable or member */
	bool has_register;	 /* some part has no name */
	bool is_guess;		 /* it rests on a cast that was guessed */
};

/* A variable, member or result that holds some of the bits of a term. */
struct operand {
	struct phrase phrase;
	struct term *term;
	int64_t first_bit; /* of its own lowest, counted in the term; negative if a load began inside it */
	uint32_t width;
	const char *setting; /* the sysctl or resource limit that it is, or NULL */
	const char *rivals;  /* see struct found_member */
	bool has_value;
	uint64_t value;
};

#define BORROWED_MAX 4

struct namer {
	struct catalog *catalog;
	struct replayed *replayed;
	const char *source;	      /* the text of the condition's line, or NULL */
	vec(struct operand) operands; /* that have been spelt, in their order */
	unsigned int muted;	      /* while it is not 0, none are added */
	unsigned int depth, work;
	struct term *borrowers[BORROWED_MAX]; /* the addresses of the variables that go by `borrowed` names */
	const char *borrowed[BORROWED_MAX];
};

/* The operand that holds the bits from `first_bit` up to `end_bit` of a term, whatever its kind. */
struct operand name_operand(struct namer *namer, struct term *term, int64_t first_bit, int64_t end_bit);
/* "&task->lock" for a pointer into a known object. False for any other term. */
must_check bool name_address(struct namer *namer, struct term *term, struct phrase *phrase);
/* What the caller passed, if that says more than the name of the parameter does; or NULL. */
struct term *better_in_caller(struct namer *namer, struct term *parameter);
/* The type of a parameter or a result, or NULL. */
const struct type *declared_type(struct namer *namer, const struct term *term);
/* The text, in parentheses if it binds more loosely than `least`. */
const char *phrase_within(struct namer *namer, struct phrase phrase, enum binding least);
