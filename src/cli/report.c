/* lbrtrace report: a recording or a perf.data. */
#include <unistd.h>

#include "cli/output.h"
#include "cli/perf_symbols.h"
#include "cli/request_options.h"
#include "cli/target_words.h"
#include "render/reports.h"
#include "store/perf_data.h"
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

/* Stands between the decoder and the report, which can be chosen only once the file has said what it holds. */
struct reporter {
	struct printer printer;
	const struct report_options *options;
	struct event_sink chosen;
	struct summary seen;
	bool has_ended;
};

/* clang-format off */
static const struct option_spec report_options[] = {
	{ "why", 0, OPTION_FLAG, REPORT(common.request.why), NULL, "name the condition that decided each result", NULL },
	{ "view", 0, OPTION_CHOICE, REPORT(common.view), "branches|source|asm", "how to show a path or a function", NULL },
	{ "paths", 0, OPTION_FLAG, REPORT(options.groups_paths), NULL, "group calls by the path that they took", NULL },
	{ "kfunc", 'k', OPTION_LIST, REPORT(options.functions), "GLOB", "the functions to annotate or draw", apply_target_names },
	{ "function", 0, OPTION_LIST, REPORT(options.functions), "GLOB", NULL, apply_target_names },
	{ "top", 0, OPTION_COUNT, REPORT(options.top), "N", "rows in each table of a profile; default 20, 0 for all", NULL },
	{ "disasm-intel-syntax", 0, OPTION_FLAG, REPORT(common.intel_syntax), NULL, "for --view asm", NULL },
	{ "binary", 0, OPTION_TEXTS, REPORT(binaries), "FILE", "for a perf.data: a recorded program", NULL },
	{ "vmlinux", 0, OPTION_TEXT, REPORT(common.vmlinux), "FILE", "for a perf.data: the recorded kernel", NULL },
	{ "source-dir", 0, OPTION_TEXTS, REPORT(common.source_folders), "DIR", "for a perf.data: the source text", NULL },
	{ "program", 0, OPTION_TEXT, REPORT(options.program), "NAME", "for brstack: give its addresses as in its file", NULL },
	{ "output", 'o', OPTION_TEXT, REPORT(output_path), "FILE", "write results there", NULL },
	{ "format", 0, OPTION_CHOICE, REPORT(options.format), REPORT_FORMAT_WORDS, "", NULL },
	{ 0 },
};
/* clang-format on */

static bool is_file(const char *word)
{
	return strchr(word, '/') || !access(word, F_OK);
}

static struct error *parse(struct invocation *invocation, struct report_choice *choice)
{
	const struct option_group groups[] = { { "Options", report_options, choice }, { 0 } };
	const struct syntax syntax = {
		.verb = "report",
		.usage = "lbrtrace report FILE [OPTION...]\nFILE is a recording or a perf.data with branch stacks; - "
			 "is standard input.",
		.examples = "  lbrtrace report opens.lbr --why\n"
			    "  lbrtrace report opens.lbr --paths\n"
			    "  lbrtrace report perf.data --format folded\n",
		.max_operands = 1,
		.is_operand = is_file,
		.groups = groups,
	};
	struct error *error = options_parse(invocation, &syntax);

	if (!error && !invocation->helped && !invocation->operands.count)
		return error_fix(error_usage("report needs a file"), "see 'lbrtrace report --help'");
	return error;
}

static struct error *choose(struct reporter *reporter)
{
	if (reporter->chosen.context)
		return NULL;
	reporter->printer.findings.wants_why |= catalog_session(reporter->printer.catalog)->asked_why;
	return report_open(&reporter->printer, reporter->options, &reporter->chosen);
}

static struct error *pass_event(void *context, const struct event *event)
{
	struct reporter *reporter = context;

	reporter->seen.events++;
	return choose(reporter)
		       ?: reporter->chosen.event ? reporter->chosen.event(reporter->chosen.context, event)
						 : NULL;
}

static struct error *pass_sample(void *context, const struct sample_record *sample)
{
	struct reporter *reporter = context;

	reporter->seen.events++;
	return choose(reporter)
		       ?: reporter->chosen.sample ? reporter->chosen.sample(reporter->chosen.context, sample)
						  : NULL;
}

static struct error *pass_loss(void *context, uint64_t count)
{
	struct reporter *reporter = context;

	reporter->seen.lost += count;
	return choose(reporter)
		       ?: reporter->chosen.loss ? reporter->chosen.loss(reporter->chosen.context, count)
						: NULL;
}

static struct error *note_dropped(void *context, uint64_t count)
{
	struct reporter *reporter = context;

	reporter->seen.dropped += count;
	return NULL;
}

/* It is passed on after reading, so that an error of the report is not taken for damage to the file. */
static struct error *keep_summary(void *context, const struct summary *recorded)
{
	struct reporter *reporter = context;
	struct summary summary = *recorded;

	if (reporter->has_ended)
		return error_new("it has two summaries");
	reporter->has_ended = true;
	summary.dropped = reporter->seen.dropped;
	summary.events = reporter->seen.events;
	reporter->seen = summary;
	return NULL;
}

static struct error *pass_summary(struct reporter *reporter)
{
	reporter->seen.is_incomplete = !reporter->has_ended;
	return choose(reporter) ?: reporter->chosen.summary(reporter->chosen.context, &reporter->seen);
}

static struct error *pass_flush(void *context)
{
	struct reporter *reporter = context;

	return output_spill(reporter->printer.output);
}

static struct error *read_any(struct input *input, struct perf_symbols *symbols, struct catalog *catalog,
			      const struct record_sink *sink)
{
	const void *start;
	size_t size;
	struct error *error = input_peek(input, MAGIC_SIZE, &start, &size);

	if (error)
		return error;
	if (is_recording(start, size))
		return recording_read(input, UINT64_MAX, sink);
	if (is_perf_data(start, size))
		return perf_symbols_serve(symbols, catalog) ?: perf_data_read(input, &symbols->objects, sink);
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
		.events = { .event = pass_event,
			    .sample = pass_sample,
			    .loss = pass_loss,
			    .dropped = note_dropped,
			    .summary = keep_summary,
			    .flush = pass_flush,
			    .context = &reporter },
	};
	struct record_sink sink = decoder_sink(&decoder);
	cleanup(perf_symbols_close) struct perf_symbols symbols = { .host = request_host(&choice->common, log),
								    .binaries = &choice->binaries };
	struct error *error;

	if (!choice->common.request.why && choice->common.view == VIEW_BRANCHES && !choice->options.groups_paths &&
	    choice->options.format != REPORT_DOT)
		catalog_omit_source_text(decoder.catalog);
	error = read_any(input, &symbols, decoder.catalog, &sink);
	if (!error && !reporter.has_ended)
		log_notice(log,
			   "%s has no summary: its run was killed or is still going, so the last events and losses are "
			   "missing",
			   input->name);
	/* Whatever could be read is reported, also before an error. */
	if (!error || (reporter.seen.events && reporter.chosen.context))
		error = error_first(error, pass_summary(&reporter));
	if (reporter.chosen.close)
		reporter.chosen.close(reporter.chosen.context);
	printer_free(&reporter.printer);
	return error;
}

struct error *report_main(struct invocation *invocation)
{
	struct report_choice choice = { .common = request_defaults(), .options.top = DEFAULT_TOP };
	cleanup(output_close) struct output output = { 0 };
	cleanup(input_close) struct input input = { 0 };
	struct error *error = parse(invocation, &choice);

	if (!error && !invocation->helped) {
		error = input_open(&input, invocation->operands.items[0], &invocation->log);
		if (!error && choice.output_path && input_is(&input, choice.output_path))
			error = error_usage("-o would overwrite the file that is being read");
		error = error ?: output_open(&output, choice.output_path) ?: print_report(&input, &choice, &output, &invocation->log);
		error = error ?: output_finish(&output);
	}
	vec_free(&choice.options.functions);
	vec_free(&choice.binaries);
	request_choice_free(&choice.common);
	return error;
}
