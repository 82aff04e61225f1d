#include "cli/verbs.h"

#include "base/text.h"
#include "cli/console.h"
#include "cli/pasted.h"
#include "cli/request_options.h"

struct verb {
	const char *name;
	struct error *(*run)(struct invocation *invocation);
	const char *summary;
};

static struct error *help_main(struct invocation *invocation);

static const struct verb verbs[] = {
	{ "trace", trace_main, "print each call, with the branches that it took (the default)" },
	{ "stat", stat_main, "counts and latency histograms, kept in the kernel" },
	{ "record", record_main, "save events, or every branch, to a file" },
	{ "report", report_main, "read a recording or a perf.data; needs no root" },
	{ "list", list_main, "what can be traced, with prototypes or fields" },
	{ "lbr", lbr_main, "switch the Last Branch Record on or off, filter it, dump it" },
	{ "doctor", doctor_main, "what works on this machine, and how to fix the rest" },
	{ "help", help_main, "the options of a verb, as in 'lbrtrace help stat'" },
};

static const struct verb *find_verb(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(verbs); i++)
		if (text_equal(name, verbs[i].name))
			return &verbs[i];
	return NULL;
}

static struct error *unknown_verb(const char *word)
{
	struct error *error = error_usage("'%s' is not a verb", word);
	struct nearest nearest = { .wanted = word };

	for (size_t i = 0; i < COUNT_OF(verbs); i++)
		nearest_offer(&nearest, verbs[i].name);
	if (nearest.count)
		return error_fix(error, "did you mean %s?", nearest.names[0]);
	return error_fix(error, "to trace a kernel function of that name, use -k %s; see 'lbrtrace --help'", word);
}

static void offer_verbs(struct completion *completion)
{
	for (size_t i = 0; i < COUNT_OF(verbs); i++)
		offer(completion, verbs[i].name, verbs[i].summary);
}

static const char *first_word(struct invocation *invocation)
{
	struct arena *arena = &invocation->arena;

	return pasted_punctuation(pasted_line_end(invocation->arguments[0] ?: "", arena), arena);
}

static struct error *print_version(void)
{
	struct output output;
	struct error *error = output_open(&output, NULL);

	if (error)
		return error;
	put_text(&output.buffer, "lbrtrace " LBRTRACE_VERSION "\n");
	return output_finish(&output);
}

static struct error *print_overview(void)
{
	const struct option_group groups[] = { { TARGETS_TITLE, target_options, NULL }, { 0 } };
	cleanup_buffer struct buffer usage = { 0 };
	struct syntax syntax = {
		.explained = "kfunc|syscall|tracepoint|prog|uprobe",
		.mentioned = "raw-tracepoint|lsm|xdp|tc|load",
		.examples = "  lbrtrace -k do_mprotect_pkey --errors --why -- ./program\n"
			    "  lbrtrace stat syscalls --by comm --duration 5s\n"
			    "  lbrtrace doctor\n",
		.groups = groups,
	};

	put_text(&usage, "lbrtrace [VERB] TARGET... [OPTION...] [-- COMMAND...] | --version\n"
			 "Shows the branches that a call took, down to the `if` that decided it.\n"
			 "Verbs:");
	for (size_t i = 0; i < COUNT_OF(verbs); i++)
		put_format(&usage, "\n  %-8s%s", verbs[i].name, verbs[i].summary);
	syntax.usage = buffer_text(&usage);
	return options_help(&syntax, false);
}

static struct error *help_main(struct invocation *invocation)
{
	static char *help_flag[] = { "--help", NULL };
	const char *name = first_word(invocation);
	const struct verb *verb = find_verb(name);

	if (invocation->completion) {
		if (!*name)
			offer_verbs(invocation->completion);
		return NULL;
	}
	if (!*name || *name == '-' || (verb && verb->run == help_main))
		return print_overview();
	if (!verb)
		return error_fix(unknown_verb(name), "'lbrtrace help' lists them");
	invocation->arguments =
		text_equal(invocation->arguments[1], "--help-all") ? invocation->arguments + 1 : help_flag;
	return verb->run(invocation);
}

static struct error *run_named_verb(struct invocation *invocation)
{
	const char *first = first_word(invocation);
	const struct verb *verb = find_verb(first);

	if (!*first || *first == '-')
		return trace_main(invocation);
	if (!verb)
		return unknown_verb(first);
	invocation->arguments++;
	return verb->run(invocation);
}

/* The verb parses the words before the last as usual, and then answers instead of running. */
static struct error *complete(struct invocation *invocation)
{
	cleanup(completion_free) struct completion completion = { 0 };
	char **last = ++invocation->arguments;

	while (last[0] && last[1])
		last++;
	completion.word = completion.rest = *last ?: "";
	*last = NULL;
	/* A key press must not wait for a download, nor print a warning. */
	unsetenv("DEBUGINFOD_URLS");
	show_libbpf_warnings(false);
	if (last == invocation->arguments) {
		offer_verbs(&completion);
		if (*completion.word == '-')
			offer(&completion, "--version", "print the version");
	}
	invocation->completion = &completion;
	if (*invocation->arguments || *completion.word == '-')
		error_free(run_named_verb(invocation));
	invocation->completion = NULL;
	return completion_print(&completion);
}

struct error *run_verb(struct invocation *invocation)
{
	const char *first = first_word(invocation);

	if (text_equal(first, "--version") || text_equal(first, "-version"))
		return print_version();
	if (text_equal(first, "--help") || text_equal(first, "-h"))
		return print_overview();
	return text_equal(first, "__complete") ? complete(invocation) : run_named_verb(invocation);
}
