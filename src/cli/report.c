/* lbrtrace report: a recording or a perf.data. */
#include <unistd.h>

#include "cli/output.h"
#include "cli/perf_symbols.h"
#include "cli/request_options.h"
#include "host/recorded_lines.h"
#include "render/report.h"
#include "store/perf/data.h"
#include "store/reader.h"

#define REPORT(field) offsetof(struct report_choice, field)
#define DEFAULT_TOP 20
#define MAGIC_SIZE 8

struct report_choice {
	struct request_choice common; /* only how to show paths, and where symbols are */
	struct report_options options;
	string_vec binaries;
	const char *output_path;
};

/* clang-format off */
static const struct option_spec report_options[] = {
	{ "why", 0, OPTION_FLAG, REPORT(common.request.paths.why), NULL, "name the condition that decided each result", NULL },
	{ "view", 0, OPTION_CHOICE, REPORT(common.view), "branches|source|asm", "how to show a path or a function", NULL },
	{ "tree", 0, OPTION_FLAG, REPORT(options.shows_trees), NULL, "show the callees that were recorded", NULL },
	{ "depth", 0, OPTION_COUNT, REPORT(options.tree_depth), "N", "only N levels of them", NULL },
	{ "paths", 0, OPTION_FLAG, REPORT(options.groups_paths), NULL, "group calls by the path that they took", NULL },
	{ "kfunc", 'k', OPTION_LIST, REPORT(options.functions), "FUNC", "the functions to annotate or draw", apply_target_names },
	{ "function", 0, OPTION_LIST, REPORT(options.functions), "FUNC", "the same as --kfunc", apply_target_names },
	{ "top", 0, OPTION_COUNT, REPORT(options.top), "N", "rows in a profile; default 20, 0 for all", NULL },
	{ "disasm-intel-syntax", 0, OPTION_FLAG, REPORT(common.intel_syntax), NULL, "Intel's syntax for --view asm", NULL },
	{ "binary", 0, OPTION_TEXTS, REPORT(binaries), "FILE", "a program's or module's debug symbols", NULL },
	{ "vmlinux", 0, OPTION_TEXT, REPORT(common.vmlinux), "FILE", "the recorded kernel's debug symbols", NULL },
	{ "source-dir", 0, OPTION_TEXTS, REPORT(common.source_folders), "DIR", "where the source text is", NULL },
	{ "program", 0, OPTION_TEXT, REPORT(options.program), "NAME", "for brstack: its addresses as in its file", NULL },
	{ "output", 'o', OPTION_TEXT, REPORT(output_path), "FILE", "write results there", NULL },
	{ "format", 0, OPTION_CHOICE, REPORT(options.format), REPORT_FORMAT_WORDS, "for flame graphs, Perfetto, Graphviz, perf", NULL },
	{ 0 },
};
/* clang-format on */

static bool is_file(const char *word)
{
	return strchr(word, '/') || !access(word, F_OK);
}

static void complete_file(struct completion *completion, const string_vec *before)
{
	(void)before;
	completion->kind = COMPLETE_FILES;
}

static struct error *parse(struct invocation *invocation, struct report_choice *choice)
{
	const struct option_group groups[] = { { "Options", report_options, choice }, { 0 } };
	const struct syntax syntax = {
		.verb = "report",
		.usage = "lbrtrace report FILE [OPTION...]\nFILE is a recording or a perf.data with branch stacks; - "
			 "is standard input.",
		.explained = "why|view|paths|kfunc|top|binary|vmlinux|source-dir|output|format",
		.mentioned = "tree|depth|disasm-intel-syntax|program",
		.examples = "  lbrtrace report opens.lbr --why --vmlinux vmlinux\n"
			    "  lbrtrace report opens.lbr --paths\n"
			    "  lbrtrace report perf.data --format folded\n",
		.max_operands = 1,
		.is_operand = is_file,
		.complete_operand = complete_file,
		.groups = groups,
	};
	struct error *error = options_parse(invocation, &syntax);

	if (!error && !invocation->answered && !invocation->operands.count)
		return error_fix(error_usage("report needs a file"), "see 'lbrtrace report --help'");
	return error;
}

static struct error *read_recording(struct input *input, struct recorded_lines *lines)
{
	const struct record_sink sink = recorded_lines_sink(lines);
	struct error *error = recorded_lines_serve(lines) ?: recording_read(input, UINT64_MAX, &sink);

	if (!error)
		recorded_lines_finish(lines);
	return error;
}

static struct error *read_any(struct input *input, struct perf_symbols *symbols, struct recorded_lines *lines)
{
	const void *start;
	size_t size;
	struct error *error = input_peek(input, MAGIC_SIZE, &start, &size);

	if (error)
		return error;
	if (is_recording(start, size))
		return read_recording(input, lines);
	if (is_perf_data(start, size))
		return perf_symbols_serve(symbols, lines->catalog)
			       ?: perf_data_read(input, &symbols->objects, &lines->decoder);
	return error_fix(error_new("%s is %s", input->name, size ? "neither a recording nor a perf.data" : "empty"),
			 "make one with lbrtrace record or perf record -b");
}

static struct error *print_report(struct input *input, const struct report_choice *choice, struct output *output,
				  const struct log *log)
{
	const struct event_format *format = choice->options.format == REPORT_JSON ? &json_events : &text_events;
	struct reporter reporter = { .printer = request_printer(&choice->common, format, output, log),
				     .options = &choice->options };
	cleanup(decoder_free) struct decoder decoder = {
		.catalog = reporter.printer.catalog = catalog_new(),
		.events = reporter_sink(&reporter),
	};
	cleanup(recorded_lines_close) struct recorded_lines lines = { request_host(&choice->common, log),
								      &choice->binaries, decoder.catalog,
								      .decoder = decoder_sink(&decoder) };
	cleanup(perf_symbols_close) struct perf_symbols symbols = { .host = request_host(&choice->common, log),
								    .binaries = &choice->binaries };
	struct error *error;

	lines.host.wants_source_text |= choice->options.groups_paths || choice->options.format == REPORT_DOT;
	if (!lines.host.wants_source_text)
		catalog_omit_source_text(decoder.catalog);
	error = read_any(input, &symbols, &lines);
	if (!error && !reporter.has_ended)
		log_notice(log,
			   "%s has no summary: its run was killed or is still going, so the last events and losses are "
			   "missing",
			   input->name);
	error = reporter_finish(&reporter, error);
	reporter_free(&reporter);
	return error;
}

struct error *report_main(struct invocation *invocation)
{
	struct report_choice choice = { .common = request_defaults(), .options.top = DEFAULT_TOP };
	cleanup(output_close) struct output output = { 0 };
	cleanup(input_close) struct input input = { 0 };
	struct error *error = parse(invocation, &choice);

	if (!error && !invocation->answered) {
		error = input_open(&input, invocation->operands.items[0], &invocation->log);
		if (!error && choice.output_path && input_is(&input, choice.output_path))
			error = error_usage("-o would overwrite the file that is being read");
		error = error ?: output_open(&output, choice.output_path);
		error = error ?: print_report(&input, &choice, &output, &invocation->log);
		error = error ?: output_finish(&output);
	}
	vec_free(&choice.options.functions);
	vec_free(&choice.binaries);
	request_choice_free(&choice.common);
	return error;
}
