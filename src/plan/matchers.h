/* One function per kind of target. Each adds what a word of the command line names to the plan. */
#pragma once

#include "base/table.h"
#include "plan/names.h"
#include "plan/plan.h"

#define HOOK_SITE_SIZE 5

/* `seen` holds the targets so far by address, so that a function is traced once however often it is named. */
must_check struct error *match_kernel_functions(struct plan *plan, const char *word, struct table *seen);
must_check struct error *match_user_functions(struct plan *plan, const char *word, struct table *seen);
must_check struct error *match_waits(struct plan *plan, const char *word, struct table *seen);
must_check struct error *match_programs(struct plan *plan, const char *word, struct table *seen);
must_check struct error *match_syscalls(struct plan *plan, const char *word, struct table *seen);
must_check struct error *match_tracepoints(struct plan *plan, const char *word, struct table *seen);
must_check struct error *match_raw_tracepoints(struct plan *plan, const char *word, struct table *seen);
must_check struct error *match_lsm_hooks(struct plan *plan, const char *word, struct table *seen);

/* The short way for a plain name. False if the long way has to be taken. */
bool match_exact_function(struct plan *plan, const char *word, struct table *seen);
/* Adds those of kernel_function_names() that are not in `seen` yet. */
must_check struct error *plan_add_kernel_functions(struct plan *plan, const symbol_ref_vec *named, struct table *seen);
/* The type that C spells so, in `library` (which may be NULL) or the kernel, or NULL. `cache` is keyed by hashes. */
const struct type *plan_type_named(struct plan *plan, struct type_library *library, const char *name,
				   struct table *cache);

must_check struct error *match_xdp(struct plan *plan, const char *word, struct table *seen);
must_check struct error *match_tc(struct plan *plan, const char *word, struct table *seen);
/* Adds no target, but comes first so that -p finds the object's programs. */
must_check struct error *load_object(struct plan *plan, const char *word, struct table *seen);
/* Every program of those objects. */
must_check struct error *match_loaded_objects(struct plan *plan);
struct target *add_program_function(struct plan *plan, const struct program_function *function, bool is_main);

/* Why a kernel function is never probed, or NULL. */
const char *denial_reason(const char *name);

/* Why the software engine stays out of a function that may be hooked, or NULL. */
const char *path_denial_reason(const char *name);
/* The offset after the five bytes that the compiler leaves for ftrace at a function's start; 0 if there are none. */
size_t hook_site_end(const uint8_t *code, size_t size);
/* Whether the kernel function that starts with `code` has such a site, by ftrace's own table if that can be read. */
bool has_hook_site(struct plan *plan, uint64_t start, const uint8_t *code, size_t size);
/* Whether a uprobe on the instruction that `code` starts with works. */
bool uprobe_can_step(const uint8_t *code, size_t size);

/* Sets the fields and payload of a function's target from its prototype, or to raw registers without one. */
void layout_function(struct plan *plan, struct target *target);
/* For other kinds of target: a field for one parameter, whose value goes to that offset of the payload. */
void layout_parameter(struct plan *plan, struct target *target, struct members parameters, size_t index,
		      uint32_t offset);
/* The last step: makes room for the text of each string field. */
void layout_strings(struct plan *plan, struct target *target);
/* Appends a field, which moves the others. */
struct field *probe_add_field(struct plan *plan, struct probe *probe, struct field field);
