/* What a request comes to on this machine: the probes, how each attaches, and what is skipped. It attaches nothing. */
#pragma once

#include "base/buffer.h"
#include "event/probe.h"
#include "expr/expr.h"
#include "host/bpf/programs.h"
#include "host/kernel/syscall_events.h"
#include "host/net/pass_through.h"
#include "plan/request.h"
#include "source/soft/probed_function.h"
#include "type/convention.h"

/* A payload starts with the result, and the arguments follow. */
#define RESULT_OFFSET 0
#define ARGUMENTS_OFFSET 16

struct planned_value {
	struct expression expression;
	size_t field;
};

struct target {
	struct probe probe;  /* its first fields are the parameters, in order */
	const char *skipped; /* why it is not traced, or NULL */

	bool is_hit;	    /* it has no entry and exit, as a tracepoint */
	bool is_implied;    /* it came with what the user named, so it is skipped without a word */
	const void *detail; /* what its matcher needs later */

	const struct type *prototype;	     /* NULL if it is unknown or not to be trusted */
	const char *doubt;		     /* why, for people */
	struct argument_location *locations; /* per parameter */
	size_t parameter_count;
	enum result_home result_home;

	struct type_library *types; /* its module's or program's own, or NULL */
	struct expression *filters;
	struct planned_value *values;
	size_t filter_count, value_count;
	struct target_stat *stat;
	bool needs_arguments, needs_exit; /* for stat, which otherwise does without */
	bool needs_entry;		  /* something is taken at the entry and used at the exit */
	bool filters_at_exit;		  /* a filter has to wait for the end of the call */

	const char *no_trampoline; /* why fentry cannot take it, or NULL */
	bool avoids_trampoline;	   /* fentry could take it, but would miss calls on this kernel */
	bool takes_syscall_record; /* if it goes through sys_enter and sys_exit, then through their perf events */
	const char *hooked_name;   /* its symbol, if its address is hidden; else NULL */
	uint32_t btf_id;
	const struct program *program;
	bool at_interface;	    /* named by --xdp or --tc: it shows its packet, whichever task that interrupts */
	bool is_everywhere;	    /* and by -p as well, which does not limit it to that interface */
	bool is_pathless;	    /* its branches are of no use, or cannot be had */
	const char *implied_filter; /* an expression that must hold besides the user's, or NULL */

	/* The `ret` instructions that take a user function's exit hook, unless it needs a return probe. */
	const uint64_t *returns;
	size_t return_count;
	size_t return_span; /* how many functions those are from; 0 for a return probe */

	enum branch_source source;
	struct probed_function *probed; /* for the software engine */
	const char *no_path;		/* why that cannot probe it, or NULL */
};

typedef vec(struct target *) target_vec;

struct plan {
	struct host *host;
	const struct request *request;
	enum mode mode;
	int32_t comm_in_task; /* for the emitter */
	struct stat_spec stat;
	vec(struct probed_function *) functions;
	struct chooser *chooser;		 /* of the functions; NULL until a function has been looked at */
	bool preempts, preempts_raw_tracepoints; /* the kernel, when the plan was made */
	struct syscall_events syscall_events;
	const char *no_syscall_events; /* why system calls make do with raw tracepoints that are preempted, or NULL */
	bool uses_kprobe_multi;
	bool returns_by_function_graph;	     /* how this kernel's kprobe.multi hooks a return */
	const char *fentry_denial;	     /* why kprobes stand in for trampolines that would do, or NULL */
	target_vec targets;		     /* a probe's id is its position plus one */
	struct packet_plan *packets;	     /* NULL unless an option asks for packets */
	const struct syscall_list *syscalls; /* NULL without -s */
	vec(struct pass_through) pass_throughs;
	vec(struct bpf_object *) objects; /* from --load */
	u64_vec ftrace_sites;		  /* empty if they are unknown */
	bool ftrace_sites_tried;
	struct buffer constants;
	struct arena arena;
};

/* Finds the targets and lays out their payloads. Free the plan after a failure too. */
must_check struct error *plan_match(struct plan *plan, struct host *host, const struct request *request);
/* Chooses how each target attaches. */
must_check struct error *plan_mechanisms(struct plan *plan);
/* After the kernel has refused a target's mechanism: picks the next one, or skips it. Frees `refusal`. */
void plan_demote(struct plan *plan, struct target *target, struct error *refusal);
/* Fails if no target is left. */
must_check struct error *plan_check(const struct plan *plan);
/* Fails if there are more functions than --max-functions allows. Needs their mechanisms. */
must_check struct error *plan_check_cap(const struct plan *plan);
/* Says what is skipped or shown with less than the user may expect. */
void plan_announce(const struct plan *plan);
void plan_free(struct plan *plan);

size_t plan_traced_count(const struct plan *plan);
bool plan_uses_source(const struct plan *plan, enum branch_source source);
/* Whether the entry is hooked to keep state for the exit. */
bool target_is_paired(const struct plan *plan, const struct target *target);

/* For the matchers. */
struct target *plan_add_target(struct plan *plan, enum probe_kind kind, const char *name, uint64_t address);
void target_skip(struct plan *plan, struct target *target, const char *format, ...) printf_like(3, 4);
