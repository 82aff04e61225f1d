/*
 * One function per kind of target. Each adds what a word of the command line names to the plan. `seen` is the
 * matcher's own table, kept from word to word so that a target is added once however often it is named.
 */
#pragma once

#include "base/table.h"
#include "match/match.h"
#include "match/names.h"

must_check struct error *match_kernel_functions(struct matches *matches, const char *word, struct table *seen);
must_check struct error *match_user_functions(struct matches *matches, const char *word, struct table *seen);
must_check struct error *match_usdt_probes(struct matches *matches, const char *word, struct table *seen);
must_check struct error *match_programs(struct matches *matches, const char *word, struct table *seen);
must_check struct error *match_xdp(struct matches *matches, const char *word, struct table *seen);
must_check struct error *match_tc(struct matches *matches, const char *word, struct table *seen);
must_check struct error *match_syscalls(struct matches *matches, const char *word, struct table *seen);
must_check struct error *match_tracepoints(struct matches *matches, const char *word, struct table *seen);
must_check struct error *match_raw_tracepoints(struct matches *matches, const char *word, struct table *seen);
must_check struct error *match_lsm_hooks(struct matches *matches, const char *word, struct table *seen);
must_check struct error *match_waits(struct matches *matches, const char *word, struct table *seen);
must_check struct error *match_survey(struct matches *matches);
must_check struct error *match_packet_hooks(struct matches *matches);
must_check struct error *match_scheduling(struct matches *matches);
/* Adds no match, but comes first so that -p finds the object's programs. */
must_check struct error *load_object(struct matches *matches, const char *word, struct table *seen);
/* Every program of those objects. */
must_check struct error *match_loaded_objects(struct matches *matches);
/* Comes last: makes roots of the matches that can have a tree, and adds their callees. */
must_check struct error *match_callees(struct matches *matches);
/* Appends the security hooks that can be traced. */
void lsm_hook_names(struct host *host, string_vec *names);

/* What one matcher borrows from another. */

/* The short way for a plain name of vmlinux. False if the long way has to be taken. */
bool match_exact_function(struct matches *matches, const char *word, struct table *seen);
/* Adds those of kernel_function_names() whose address is not in `seen` yet. */
must_check struct error *match_add_kernel_functions(struct matches *matches, const symbol_ref_vec *named,
						    struct table *seen);
/* Leaves those that have a parameter of that type, such as "struct sock *". */
void keep_functions_taking(struct matches *matches, const char *type_name, symbol_ref_vec *functions);
struct match *match_add_program_function(struct matches *matches, const struct program_function *function,
					 bool is_main);

/* Only the matchers change a match, and only until matches_find() returns. */
struct match *match_add(struct matches *matches, enum probe_kind kind, const char *name, uint64_t address);
/* The first reason stays. */
void match_refuse(struct matches *matches, struct match *match, const char *format, ...) printf_like(3, 4);
