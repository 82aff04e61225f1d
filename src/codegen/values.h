/* --filter and --output-arg, for one target. */
#pragma once

#include "codegen/generate.h"
#include "expr/emit.h"

static inline bool waits_for_exit(const struct expression *expression)
{
	return expression->needs & (NEEDS_EXIT | NEEDS_DURATION);
}

/* Memory is read as the call finds it, unless the expression has to wait for the result anyway. */
static inline bool reads_memory_at_entry(const struct expression *expression)
{
	return expression->needs & NEEDS_MEMORY && !waits_for_exit(expression);
}

/* In a pair, whatever does not have to wait is taken at the entry. */
static inline bool is_due(const struct expression *expression, enum stage stage)
{
	return stage != (waits_for_exit(expression) ? STAGE_PAIRED_ENTRY : STAGE_PAIRED_EXIT);
}

/* Compiles an expression over the target's parameters and result. */
must_check struct error *match_compile(struct captures *captures, const struct match *match, const char *text,
				       enum expr_use use, struct expression *expression);
/* Compiles the request's expressions, and adds a field for each value. Fails if one does not fit the target. */
must_check struct error *values_plan(struct captures *captures, const struct match *match,
				     struct capture_plan *capture);
/* Adds a field that will hold the expression's value. */
struct field *probe_add_value(struct captures *captures, struct probe *probe, const struct expression *value);

/* Jumps to `drop` unless all the filters that belong to this stage hold. */
void generate_filters(const struct target *target, enum stage stage, label_id drop, struct emitter *emitter);
/* Fills the field, or marks it unreadable. */
void generate_value(const struct expression *value, const struct field *field, struct emitter *emitter);
