/*
 * A target is three values, each constant once it is made: what matched, what is captured at its hooks, and how those
 * are attached. When the kernel refuses one way of attaching, the target gets a new third value.
 */
#pragma once

#include "event/branch.h"
#include "event/stat.h"
#include "expr/expr.h"
#include "match/match.h"

struct planned_value {
	struct expression expression;
	size_t field;
};

struct capture_plan {
	struct probe probe; /* the match's, with fields for values, the packet and keys after its own */
	struct expression *filters;
	struct planned_value *values;
	size_t filter_count, value_count;
	bool needs_arguments, needs_exit; /* for stat, which otherwise does without */
	bool needs_entry;		  /* something is taken at the entry and used at the exit */
	bool filters_at_exit;		  /* a filter has to wait for the end of the call */

	/* For stat. */
	struct planned_value *keys; /* `stack` has no expression */
	struct expression *measures;
	uint32_t area; /* its offset in the payload */
};

struct attachment {
	enum mechanism mechanism;
	uint64_t address; /* of the function; a system call has one only if it has a path */
	uint32_t btf_id;
	enum branch_source source;
	const char *no_path;	   /* why the software engine cannot probe it, or NULL */
	const char *no_trampoline; /* why fentry cannot take it, or NULL */
	bool is_denied_trampoline; /* the machine is in the way of fentry, not the function */
	bool avoids_trampoline;	   /* fentry could take it, but would miss calls on this kernel */
	bool takes_syscall_record; /* if it goes through sys_enter and sys_exit, then through their perf events */
	bool marks_entry;	   /* a rebuilt path begins at the entries that a hook on the entry leaves in the LBR */
	bool returns_by_function_graph; /* how this kernel's kprobe.multi hooks its return */
};

struct target {
	uint32_t id;	     /* of its probe, once a tracer has it */
	const char *skipped; /* why it is not traced, or NULL */
	const struct match *match;
	const struct capture_plan *capture;
	const struct attachment *attachment;
};

typedef vec(struct target *) target_vec;

/* Replaces the attachment with a copy of `attachment` that lives in `arena`. */
void target_reattach(struct target *target, struct attachment attachment, struct arena *arena);
/* What the record stream says of it. */
struct probe target_probe(const struct target *target);

/* How many of those that the user named are traced. */
size_t targets_traced_count(const target_vec *targets);
size_t targets_callee_count(const target_vec *targets);
bool targets_use_source(const target_vec *targets, enum branch_source source);
bool targets_log_hits(const target_vec *targets);
/* Whether the user named just one. */
bool targets_are_one(const target_vec *targets);
/* Fails if none is left. */
must_check struct error *targets_check(const target_vec *targets);
/* Says what is skipped or shown with less than the user may expect. */
void targets_announce(const target_vec *targets, const struct log *log);
