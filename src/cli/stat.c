/* lbrtrace stat: counts and histograms, kept in the kernel. */
#include "base/clock.h"
#include "base/text.h"
#include "cli/run.h"
#include "plan/stat_presets.h"
#include "render/stat/table.h"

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
	{ "by", 0, OPTION_LIST, STAT(common.request.capture.keys), "EXPR,...", "group by these, or by stack", apply_keys },
	{ "hist", 0, OPTION_TEXT, STAT(histogram), "EXPR", "a histogram, such as of duration", NULL },
	{ "sum", 0, OPTION_TEXT, STAT(sum), "EXPR", "a sum", NULL },
	{ "exemplars", 0, OPTION_FLAG, STAT(spec.keeps_exemplars), NULL, "keep the slowest calls, with their paths", NULL },
	{ "interval", 'i', OPTION_DURATION, STAT(spec.interval_ns), "1s", "show each interval", NULL },
	{ "max-keys", 0, OPTION_COUNT, STAT(spec.keys_max), "N", "more go to one row, (other); default 8192", NULL },
	{ "output", 'o', OPTION_TEXT, STAT(path), "FILE", "write results there", NULL },
	{ "format", 0, OPTION_CHOICE, STAT(format), "text|json|prometheus", "prometheus replaces the -o file each time", NULL },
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
	bool asks_for_calls = request->paths.why || request->paths.depth || request->paths.followed.count ||
			      request->capture.values.count || request->capture.user_stack ||
			      choice->common.view != VIEW_BRANCHES || request->paths.source == SOURCE_LBR ||
			      source_logs_hits(request->paths.source);

	if (request->capture.mode == MODE_BOTH)
		return error_fix(error_usage("-m both is for trace: stat counts a call once"), "use --hist duration");
	if (request->capture.stack && !spec->keeps_exemplars)
		return error_fix(error_usage("stat shows no single calls to add a stack to"),
				 "use --by stack, or --exemplars");
	if (asks_for_calls && !spec->keeps_exemplars)
		return error_fix(error_usage("stat shows branches and values only for exemplars"), "add --exemplars");
	if (spec->keeps_exemplars && formats[choice->format] == &prometheus_stats)
		return error_fix(error_usage("the Prometheus format has no place for exemplars"), "use --format json");
	if (spec->interval_ns && spec->interval_ns < INTERVAL_MIN_NS)
		return error_usage("--interval must be at least 10ms");
	if (!spec->keys_max || spec->keys_max > KEYS_LIMIT)
		return error_usage("--max-keys must be from 1 to %d", KEYS_LIMIT);
	return NULL;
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
	if (!choice->histogram && (preset || (choice->spec.keeps_exemplars && !choice->sum)))
		choice->histogram = "duration";
	add_measure(&choice->spec, choice->histogram, true);
	add_measure(&choice->spec, choice->sum, false);
	error = preset ? preset->apply(request, &choice->spec) : NULL;
	choice->spec.has_keys = request->capture.keys.count;
	request->capture.stat = &choice->spec;
	request->capture.stack = choice->spec.keeps_exemplars;
	if (!choice->spec.keeps_exemplars)
		request->paths.source = SOURCE_NONE;
	return error ?: request_finish(&choice->common, invocation);
}

static void offer_presets(struct completion *completion, const string_vec *before)
{
	(void)before;
	for (const struct stat_preset *preset = stat_presets; preset->name; preset++)
		offer(completion, preset->name, preset->summary);
}

static struct error *parse(struct invocation *invocation, struct stat_choice *choice)
{
	const struct option_group groups[] = {
		{ "What to count", stat_options, choice },
		TARGET_GROUPS(&choice->common),
		DETAIL_GROUPS(&choice->common),
		{ 0 },
	};
	const struct syntax syntax = {
		.verb = "stat",
		.usage = "lbrtrace stat TARGET...|PRESET [OPTION...] [-- COMMAND...]\n"
			 "Counts in the kernel. The presets are syscalls, block (disks) and runq (CPUs).",
		.explained = "by|hist|sum|exemplars|interval|output|format|errors|filter|duration",
		.mentioned =
			"kfunc|syscall|tracepoint|prog|uprobe|lsm|xdp|tc|filter-pid|comm|cgroup|filter-pkt|slower-than",
		.examples = "  lbrtrace stat syscalls --by pid,comm -i 1s\n"
			    "  lbrtrace stat -k vfs_read --hist duration --exemplars --duration 10s\n"
			    "  lbrtrace stat block -i 15s --format prometheus -o disk.prom\n",
		.max_operands = 1,
		.is_operand = stat_preset_exists,
		.complete_operand = offer_presets,
		.takes_command = true,
		.groups = groups,
	};
	struct error *error = options_parse(invocation, &syntax);

	return error || invocation->answered ? error : finish(choice, invocation);
}

static struct error *print_stats(struct tracer *tracer, const struct plan *plan, struct output *output,
				 const void *context)
{
	const struct stat_choice *choice = context;
	const struct stat_format *format = formats[choice->format];
	cleanup(printer_free) struct printer printer =
		request_printer(&choice->common, format->events, output, plan->host->log);
	cleanup(stat_table_free) struct stat_table table = {
		.format = format,
		.spec = &plan->captures.stat,
		.printer = &printer,
		.replaced_path = format->is_cumulative ? choice->path : NULL,
		.is_brief = choice->is_brief,
	};
	cleanup(analyzer_free) struct analyzer analyzer = { printer.catalog = catalog_new(),
							    .next = stat_table_event_sink(&table) };
	cleanup(decoder_free) struct decoder decoder = { analyzer.catalog, .events = analyzer_sink(&analyzer) };
	struct record_sink records = decoder_sink(&decoder);
	struct stat_sink rows = stat_table_sink(&table);
	/* Finds out now, not after an hour, that the file cannot be replaced. */
	struct error *error = table.replaced_path ? output_check_replaceable(table.replaced_path) : NULL;

	tracer->stat_sink = &rows;
	error = error ?: tracer_run(tracer, plan, &records, decoder.catalog);
	tracer->stat_sink = NULL;
	return error;
}

struct error *stat_main(struct invocation *invocation)
{
	struct stat_choice choice = { .common = request_defaults(), .spec.keys_max = KEYS_DEFAULT };
	struct error *error = parse(invocation, &choice);
	const struct stat_format *format = formats[choice.format];
	const struct run run = {
		.choice = &choice.common,
		.output = { format->is_cumulative ? NULL : choice.path,
			    format == &json_stats ? OUTPUT_JSON : OUTPUT_TEXT },
		.consume = print_stats,
		.context = &choice,
	};

	if (!error && !invocation->answered)
		error = run_request(invocation, &run);
	request_choice_free(&choice.common);
	return error;
}
