/* Terms as C, in the form that a person would have written where the compiler's form allows it. */
#pragma once

#include "analyze/condition/naming.h"

/* Limits on how far names are followed. Past them, a term is shown as its register. */
#define NESTING_MAX 10
#define NESTING_WITH_ARGUMENTS 3
#define NAMING_WORK_MAX 2000

/* These add the operands that they show to the namer's. */
struct phrase spell(struct namer *namer, struct term *term);
/* A number is written as a value of that parameter. */
struct phrase spell_as(struct namer *namer, struct term *term, const struct member *parameter);
/* The condition that the term is not 0, or else that it is. */
struct phrase spell_truth(struct namer *namer, struct term *term, bool holds);

/* The name of a value of `about`: a constant, an errno or a symbol. NULL if it has none. */
const char *value_name(struct namer *namer, const struct phrase *about, uint64_t value);
