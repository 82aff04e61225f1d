/* The options that say what to trace, which several verbs share, and the request, host and printer that they come to.
 */
#pragma once

#include "cli/options.h"
#include "host/host.h"
#include "plan/request.h"
#include "render/event/printer.h"

struct request_choice {
	struct request request;
	const char *vmlinux;
	string_vec source_folders;
	enum path_view view;
	uint64_t disasm_bytes; /* 0 for whole functions */
	bool intel_syntax, dry_run, wants_tree;
	bool finds_targets; /* so that none need be named */
	bool is_recorded;   /* so a report may ask for any view */

	/* Checked together by request_finish(). */
	bool has_duration, has_view;
	string_vec branch_words, excluded_branches;
};

struct request_choice request_defaults(void);
/* Completes the request and refuses options that contradict each other. */
must_check struct error *request_finish(struct request_choice *choice, const struct invocation *invocation);
/* This machine, with the places to look for symbols and source that the options name. */
struct host request_host(const struct request_choice *choice, const struct log *log);
/* A printer as the options describe it, still without a catalog. */
struct printer request_printer(const struct request_choice *choice, const struct event_format *format,
			       struct output *output, const struct log *log);
void request_choice_free(struct request_choice *choice);

/* The target of each is a struct request_choice. */
extern const struct option_spec target_options[], call_options[], limit_options[], branch_options[], gather_options[];
extern const struct option_spec tree_options[];

/* The `apply` of a list of targets of any kind, for a string_vec. It drops bpftrace's and libbpf's prefixes. */
must_check struct error *apply_target_names(void *field, const char *list, struct arena *arena);

/* The `apply` of an enum branch_source. */
must_check struct error *apply_branch_source(void *field, const char *value, struct arena *arena);

#define SOURCE_WORDS "auto|lbr|soft|breakpoints|none"
#define TARGETS_TITLE "Targets (each takes a comma list and wildcards)"

/* The groups of a verb that traces. It may continue either pair with a group that has no title. */
/* clang-format off */
#define TARGET_GROUPS(choice) { TARGETS_TITLE, target_options, choice }, { "Which calls", call_options, choice }
#define DETAIL_GROUPS(choice) { "Branches", branch_options, choice }, { "Output", gather_options, choice }
#define DETAIL_GROUPS_WITH_TREE(choice) \
	{ "Branches", branch_options, choice }, { NULL, tree_options, choice }, { "Output", gather_options, choice }
/* clang-format on */
