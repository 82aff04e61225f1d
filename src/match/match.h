/*
 * From the words of a command line to what they name on this machine: functions, system calls, tracepoints and
 * programs, each with its parameters. A match says nothing of what is captured or how it is attached.
 */
#pragma once

#include <sys/types.h>

#include "arch/arch.h"
#include "event/probe.h"
#include "host/bpf/programs.h"
#include "host/net/interfaces.h"
#include "host/user/imports.h"

/* A payload starts with the result, and the arguments follow. */
#define RESULT_OFFSET 0
#define ARGUMENTS_OFFSET 16

/* Which of the hooks that follow packets are wanted; see match/stages.c. */
enum packet_hooks {
	PACKET_NO_HOOKS,
	PACKET_KEEPERS, /* only keep track, and report nothing */
	PACKET_STAGES,	/* those that are watched as they begin */
	PACKET_VERDICTS,
	PACKET_OTHER_FUNCTIONS,
};

/* What a hook does about a packet's identity, in a run that tracks packets. */
enum packet_duty {
	DUTY_MATCH,  /* passes one that is tracked or that matches, and tracks it from then on */
	DUTY_FOLLOW, /* passes only one that is tracked */
	DUTY_COPY,   /* the same for its second packet, and tracks its first as a copy */
	DUTY_END,    /* the same, and forgets it */
	DUTY_MATCH_AND_END,
};

/* What the user named. */
struct target_words {
	string_vec kernel_functions, programs, user_functions, syscalls, tracepoints, raw_tracepoints, lsm_hooks;
	string_vec usdt_probes, xdp_interfaces, tc_interfaces, objects, excluded;
	string_vec waits; /* "block" or "runq" */
	enum packet_hooks packet_hooks;
	uint64_t tick_ns; /* unless it is 0, the hooks of match/scheduling.c */
	bool all_modules;
	bool surveys;	  /* see match/survey.c */
	bool disassemble; /* list their code instead of tracing them */
};

/* Which callees are matched too. */
struct callee_request {
	uint64_t depth; /* 0 for none */
	uint64_t cap;	/* on all kernel functions */
	const string_vec *followed;
};

/* The words, and the little that matching has to know of the rest of a request. */
struct match_request {
	const struct target_words *words;
	const string_vec *comms;
	pid_t viewpoint; /* the process whose files -u means, or 0 */
	bool hooks_exits, reads_strings;
	bool reads_errno;
	bool needs_all_symbols; /* so that nothing is saved by looking up single names */
	struct callee_request tree;
};

/* Bytes that are copied to the arguments as they are. */
struct context_block {
	uint32_t offset, size;
};

struct match {
	/* Without an id. Its fields are the parameters, then the result. Only functions have a choice of mechanism. */
	struct probe probe;
	const char *refusal; /* why it cannot be traced, or NULL */
	bool is_hit;	     /* it has no entry and exit, as a tracepoint */
	bool is_implied;     /* it came with what the user named, so it is skipped without a word */
	enum tree_role tree_role;
	const void *detail; /* what its matcher needs later */

	const struct type *prototype;	     /* NULL if it is unknown or not to be trusted */
	const char *doubt;		     /* why, for people */
	struct argument_location *locations; /* per parameter */
	size_t parameter_count;
	enum result_home result_home;
	struct pieces result_pieces;
	struct context_block block; /* of a system call's saved registers, or of a wait */
	struct type_library *types; /* its module's or program's own, or NULL */

	const char *no_trampoline; /* why fentry cannot take it, or NULL */
	const char *hooked_name;   /* its symbol, if its address is hidden; else NULL */
	uint32_t btf_id;
	const struct program *program;
	bool at_interface;	    /* named by --xdp or --tc: it shows its packet, whichever task that interrupts */
	bool is_everywhere;	    /* and by -p as well, which does not limit it to that interface */
	bool is_pathless;	    /* its branches are of no use */
	const char *implied_filter; /* an expression that must hold besides the user's, or NULL */
	const char *const *implied_values; /* captured at the entry and the exit; they end with NULL. Or NULL. */
	enum packet_duty packet_duty;
	bool omits_packet, is_silent;

	/* The hook sites of the survey's functions. */
	const uint64_t *members;
	size_t member_count;

	/* The `ret` instructions that take a user function's exit hook, unless it needs a return probe. */
	const uint64_t *returns;
	size_t return_count;
	size_t return_span; /* how many functions those are from; 0 for a return probe */

	/* Also only in user code. */
	uint32_t entry_offset; /* of its entry hook */
	bool runs_on_goroutine;
	uint64_t semaphore; /* of a USDT probe, as an offset in its file; or 0 */
	struct errno_way errno_way;
	uint32_t thread_pointer_in_task;
};

/* A hook there sees which calls an exception has left. */
struct catch_site {
	uint64_t location;
	bool ends_all; /* nobody has caught it */
};

/* It is hooked only for the tree of a call that it is made in. */
static inline bool match_is_callee(const struct match *match)
{
	return match->tree_role == TREE_CALLEE || match->tree_role == TREE_FOLLOWED;
}

struct matches {
	struct host *host;
	struct match_request request;
	vec(struct match *) all;
	const struct syscall_list *syscalls; /* NULL without -s */
	vec(struct catch_site) catch_sites;
	vec(struct pass_through) pass_throughs;
	vec(struct bpf_object *) objects; /* from --load */
	struct arena arena;
};

/* Fails if a word names nothing. Free the matches after a failure too. */
must_check struct error *matches_find(struct matches *matches, struct host *host, struct match_request request);
void matches_free(struct matches *matches);

bool target_words_name_any(const struct target_words *words);
bool target_words_name_programs(const struct target_words *words);
/* Whether they name hooks that watch packets or other tasks, and so run in whichever task comes by. */
static inline bool target_words_ignore_tasks(const struct target_words *words)
{
	return words->packet_hooks || words->tick_ns;
}

void target_words_free(struct target_words *words);
