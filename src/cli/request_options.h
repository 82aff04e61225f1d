/* The options that say what to trace, which several verbs share. */
#pragma once

#include "cli/options.h"
#include "host/host.h"
#include "plan/request.h"
#include "render/printer.h"

/* The target of each table below. */
struct request_choice {
	struct request request;
	const char *vmlinux;
	string_vec source_folders;
	enum path_view view;
	uint64_t disasm_bytes; /* 0 for whole functions */
	bool intel_syntax, dry_run;

	/* Checked together by request_finish(). */
	string_vec branch_words, excluded_branches;
};

extern const struct option_spec target_options[], call_options[], branch_options[], gather_options[];

struct request_choice request_defaults(void);
/* Completes the request and refuses options that contradict each other. */
must_check struct error *request_finish(struct request_choice *choice, const struct invocation *invocation);
/* This machine, with the places to look for symbols and source that the options name. */
struct host request_host(const struct request_choice *choice, const struct log *log);
/* A printer as the options describe it, still without a catalog. */
struct printer request_printer(const struct request_choice *choice, const struct event_format *format,
			       struct output *output, const struct log *log);
void request_choice_free(struct request_choice *choice);
