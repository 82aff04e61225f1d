/* lbrtrace stat: counts and histograms, kept in the kernel. */
#include "base/clock.h"
#include "base/text.h"
#include "cli/dry_run.h"
#include "cli/request_options.h"
#include "cli/stat_presets.h"
#include "live/tracer.h"
#include "render/stat_table.h"

#define KEYS_DEFAULT 8192
#define KEYS_LIMIT (1 << 22)
#define INTERVAL_MIN_NS (10 * NS_PER_MS)
#define STAT(field) offsetof(struct stat_choice, field)

struct stat_choice {
	struct request_choice common;
	struct stat_spec spec;
	const char *histogram, *sum, *path;
	int format;
	bool is_brief;
};

static const struct stat_format *const formats[] = { &text_stats, &json_stats, &prometheus_stats };

/* Commas inside brackets or quotes belong to an expression. */
static struct error *apply_keys(void *field, const char *list, struct arena *arena)
{
	string_vec *keys = field;
	size_t before = keys->count;
	int depth = 0;
	char quote = 0;

	for (const char *start = list, *next = list;; next++) {
		if (quote && *next) {
			next += *next == '\\' && next[1] ? 1 : 0;
			quote = *next == quote && next[-1] != '\\' ? 0 : quote;
		} else if (*next == '"' || *next == '\'') {
			quote = *next;
		} else if (*next && (*next != ',' || depth)) {
			depth += (*next == '(' || *next == '[') - (*next == ')' || *next == ']');
		} else {
			const char *end = next;

			for (start += strspn(start, " \t"); end > start && (end[-1] == ' ' || end[-1] == '\t');)
				end--;
			if (end > start)
				vec_push(keys, arena_strndup(arena, start, end - start));
			if (!*next)
				return keys->count > before ? NULL : error_usage("the list is empty");
			start = next + 1;
		}
	}
}

/* clang-format off */
static const struct option_spec stat_options[] = {
	{ "by", 0, OPTION_LIST, STAT(common.request.keys), "EXPR,...", "group by these, or by stack", apply_keys },
	{ "hist", 0, OPTION_TEXT, STAT(histogram), "EXPR", "a histogram, such as of duration", NULL },
	{ "sum", 0, OPTION_TEXT, STAT(sum), "EXPR", "a sum", NULL },
	{ "exemplars", 0, OPTION_FLAG, STAT(spec.keeps_exemplars), NULL, "keep the slowest calls whole, with their paths", NULL },
	{ "interval", 'i', OPTION_DURATION, STAT(spec.interval_ns), "1s", "show each interval", NULL },
	{ "max-keys", 0, OPTION_COUNT, STAT(spec.keys_max), "N", "more go to one row, (other); default 8192", NULL },
	{ "output", 'o', OPTION_TEXT, STAT(path), "FILE", "write results there", NULL },
	{ "format", 0, OPTION_CHOICE, STAT(format), "text|json|prometheus", "the last replaces FILE each time", NULL },
	{ 0 },
};
/* clang-format on */

static void add_measure(struct stat_spec *spec, const char *expression, bool has_histogram)
{
	bool is_time = text_equal(expression, "duration") || text_equal(expression, "$duration");

	if (expression)
		spec->measures[spec->measure_count++] =
			(struct measure_spec){ .expression = expression,
					       .unit = is_time ? UNIT_NANOSECONDS : UNIT_NONE,
					       .has_histogram = has_histogram };
}

static struct error *check(const struct stat_choice *choice)
{
	const struct request *request = &choice->common.request;
	const struct stat_spec *spec = &choice->spec;
	bool asks_for_calls = request->why || request->depth || request->followed.count || request->values.count ||
			      request->user_stack || choice->common.view != VIEW_BRANCHES ||
			      request->source == SOURCE_LBR || request->source == SOURCE_SOFT;

	if (request->event_limit || request->mode == MODE_BOTH || request->disassemble)
		return error_usage("--limit-events, -m both and -d are options of trace, not of stat");
	if (request->stack && !spec->keeps_exemplars)
		return error_fix(error_usage("stat shows no single calls to add a stack to"),
				 "use --by stack, or --exemplars");
	if (asks_for_calls && !spec->keeps_exemplars)
		return error_fix(error_usage("stat shows branches and values only for exemplars"), "add --exemplars");
	if (spec->keeps_exemplars && formats[choice->format] == &prometheus_stats)
		return error_fix(error_usage("the Prometheus format has no place for exemplars"), "use --format json");
	if (spec->interval_ns && spec->interval_ns < INTERVAL_MIN_NS)
		return error_usage("--interval must be at least 10ms");
	return spec->keys_max && spec->keys_max <= KEYS_LIMIT
		       ? NULL
		       : error_usage("--max-keys must be from 1 to %d", KEYS_LIMIT);
}

static struct error *finish(struct stat_choice *choice, const struct invocation *invocation)
{
	struct request *request = &choice->common.request;
	const struct stat_preset *preset = NULL;
	struct error *error = check(choice);

	if (!error && invocation->operands.count)
		error = stat_preset_find(invocation->operands.items[0], &preset);
	if (error)
		return error;
	choice->is_brief = preset && preset->is_brief && !choice->histogram;
	add_measure(&choice->spec,
		    choice->histogram
			    ?: preset || (choice->spec.keeps_exemplars && !choice->sum) ? "duration"
											: NULL,
		    true);
	add_measure(&choice->spec, choice->sum, false);
	error = preset ? preset->apply(request, &choice->spec) : NULL;
	choice->spec.has_keys = request->keys.count;
	request->stat = &choice->spec;
	request->stack = choice->spec.keeps_exemplars;
	if (!choice->spec.keeps_exemplars)
		request->source = SOURCE_NONE;
	return error ?: request_finish(&choice->common, invocation);
}

static struct error *parse(struct invocation *invocation, struct stat_choice *choice)
{
	const struct option_group groups[] = {
		{ "What to count", stat_options, choice },
		{ "Which calls", call_options, &choice->common },
		{ OPTIONS_UNLISTED, target_options, &choice->common },
		{ OPTIONS_UNLISTED, branch_options, &choice->common },
		{ OPTIONS_UNLISTED, gather_options, &choice->common },
		{ 0 },
	};
	const struct syntax syntax = {
		.verb = "stat",
		.usage = "lbrtrace stat TARGET... | syscalls | block | runq [OPTION...] [-- COMMAND...]\n"
			 "Targets, and the options for the branches of exemplars, are those of trace.",
		.examples = "  lbrtrace stat syscalls --by pid,comm -i 1s\n"
			    "  lbrtrace stat -k vfs_read --hist duration --exemplars --duration 10s\n"
			    "  lbrtrace stat block -i 15s --format prometheus -o /var/lib/metrics/disk.prom\n",
		.max_operands = 1,
		.is_operand = stat_preset_exists,
		.takes_command = true,
		.groups = groups,
	};
	struct error *error = options_parse(invocation, &syntax);

	return error || invocation->helped ? error : finish(choice, invocation);
}

static struct error *print_stats(struct tracer *tracer, const struct stat_choice *choice, struct output *output)
{
	const struct stat_format *format = formats[choice->format];
	cleanup(printer_free) struct printer printer =
		request_printer(&choice->common, format->events, output, tracer->plan.host->log);
	cleanup(stat_table_free) struct stat_table table = {
		.format = format,
		.spec = &tracer->plan.stat,
		.printer = &printer,
		.replaced_path = format->is_cumulative ? choice->path : NULL,
		.is_brief = choice->is_brief,
	};
	cleanup(decoder_free) struct decoder decoder = { .catalog = printer.catalog = catalog_new(),
							 .events = stat_table_event_sink(&table) };
	struct record_sink records = decoder_sink(&decoder);
	struct stat_sink rows = stat_table_sink(&table);
	/* Finds out now, not after an hour, that the file cannot be replaced. */
	struct error *error = table.replaced_path ? output_check_replaceable(table.replaced_path) : NULL;

	tracer->stat_sink = &rows;
	error = error ?: tracer_attach(tracer, &records, decoder.catalog) ?: tracer_run(tracer);
	tracer->stat_sink = NULL;
	return error;
}

struct error *stat_main(struct invocation *invocation)
{
	struct stat_choice choice = { .common = request_defaults(), .spec.keys_max = KEYS_DEFAULT };
	cleanup(host_close) struct host host = { 0 };
	cleanup(output_close) struct output output = { 0 };
	struct tracer tracer = { 0 };
	struct error *error = parse(invocation, &choice);

	if (!error && !invocation->helped) {
		host = request_host(&choice.common, &invocation->log);
		error = tracer_plan(&tracer, &host, &choice.common.request)
				?: output_open(&output, formats[choice.format]->is_cumulative ? NULL : choice.path);
		if (!error && choice.common.dry_run)
			plan_put(&output.buffer, &tracer.plan,
				 formats[choice.format] == &json_stats ? OUTPUT_JSON : OUTPUT_TEXT);
		else if (!error)
			error = print_stats(&tracer, &choice, &output);
		error = error ?: output_finish(&output);
		invocation->child = tracer_close(&tracer);
	}
	request_choice_free(&choice.common);
	return error;
}
