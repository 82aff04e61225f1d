/*
 * One function per kind of target. Each adds what a word of the command line names to the plan. `seen` is the
 * matcher's own table, kept from word to word so that a target is added once however often it is named.
 */
#pragma once

#include "base/table.h"
#include "match/names.h"
#include "plan/plan.h"

must_check struct error *match_kernel_functions(struct plan *plan, const char *word, struct table *seen);
must_check struct error *match_user_functions(struct plan *plan, const char *word, struct table *seen);
must_check struct error *match_programs(struct plan *plan, const char *word, struct table *seen);
must_check struct error *match_xdp(struct plan *plan, const char *word, struct table *seen);
must_check struct error *match_tc(struct plan *plan, const char *word, struct table *seen);
must_check struct error *match_syscalls(struct plan *plan, const char *word, struct table *seen);
must_check struct error *match_tracepoints(struct plan *plan, const char *word, struct table *seen);
must_check struct error *match_raw_tracepoints(struct plan *plan, const char *word, struct table *seen);
must_check struct error *match_lsm_hooks(struct plan *plan, const char *word, struct table *seen);
must_check struct error *match_waits(struct plan *plan, const char *word, struct table *seen);
/* Adds no target, but comes first so that -p finds the object's programs. */
must_check struct error *load_object(struct plan *plan, const char *word, struct table *seen);
/* Every program of those objects. */
must_check struct error *match_loaded_objects(struct plan *plan);
/* Appends the security hooks that can be traced. */
void lsm_hook_names(struct host *host, string_vec *names);

/* What one matcher borrows from another. */

/* The short way for a plain name of vmlinux. False if the long way has to be taken. */
bool match_exact_function(struct plan *plan, const char *word, struct table *seen);
/* Adds those of kernel_function_names() whose address is not in `seen` yet. */
must_check struct error *plan_add_kernel_functions(struct plan *plan, const symbol_ref_vec *named, struct table *seen);
struct target *plan_add_program_function(struct plan *plan, const struct program_function *function, bool is_main);
