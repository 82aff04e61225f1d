/* lbrtrace [trace]: one record per call or hit. */
#include "arch/arch.h"
#include "base/text.h"
#include "cli/run.h"
#include "host/kernel/lines.h"
#include "host/kernel/text.h"
#include "host/provider.h"
#include "investigate/reinforcement.h"
#include "match/disasm_ranges.h"
#include "render/listing.h"

#define DISASM_BYTES_MAX (1 << 20)
#define CHOICE(field) offsetof(struct request_choice, field)

struct disassembly {
	struct host *host;
	uint64_t wanted;
	enum output_format format;
	struct style style;
	struct output output;
	struct buffer code;
	size_t listed;
};

static struct error *read_bytes(struct disassembly *run, size_t size, struct listing *listing)
{
	uint64_t start = listing->symbol->start;

	listing->code_size = size;
	if (listing->symbol->kind == SYMBOL_USER) {
		listing->code = user_code(run->host, start, size);
		return listing->code ? NULL : error_new("the file does not hold those bytes as code");
	}
	listing->code = (const uint8_t *)buffer_reserve(&run->code, size);
	return kernel_text_read(run->host, start, (uint8_t *)run->code.bytes, size);
}

static struct error *read_code(struct disassembly *run, struct listing *listing)
{
	const struct symbol *symbol = listing->symbol;
	struct catalog *catalog = host_catalog(run->host);
	const struct symbol *known = catalog_symbol(catalog, symbol->start);
	uint64_t end = (listing->marked ? listing->marked - symbol->start : 0) + listing->wanted;

	if (end > symbol->size) {
		struct error *error = read_bytes(run, end + INSTRUCTION_MAX - 1, listing);

		if (!error)
			return NULL;
		log_error(run->host->log, error, "-B stops at the end of the function");
	}
	listing->code = known && known->start == symbol->start ? catalog_code(catalog, known) : NULL;
	listing->code_size = listing->code ? known->size : 0;
	/* The catalog does not say why it has none. */
	return listing->code ? NULL : read_bytes(run, symbol->size, listing);
}

static struct error *list(struct disassembly *run, const struct disasm_range *range)
{
	struct listing listing = { .symbol = range->symbol, .marked = range->address, .wanted = run->wanted };
	struct error *error = read_code(run, &listing);
	size_t unknown;

	if (error)
		return error_wrap(error, "cannot read %s", range->symbol->name);
	if (run->listed++ && run->format == OUTPUT_TEXT)
		put_char(&run->output.buffer, '\n');
	unknown = (run->format == OUTPUT_JSON ? listing_put_json : listing_put_text)(
		&run->output.buffer, &listing, host_catalog(run->host), &run->style);
	if (unknown)
		log_notice(run->host->log, "%s: cannot decode %zu byte%s; the instructions that follow may be wrong",
			   range->symbol->name, unknown, plural(unknown));
	return NULL;
}

/* One function that cannot be read does not stop the others. */
static struct error *list_all(struct disassembly *run, const disasm_range_vec *ranges)
{
	struct error *error = NULL;

	for (size_t i = 0; i < ranges->count && !error; i++) {
		error = list(run, &ranges->items[i]);
		if (error && (run->listed || i + 1 < ranges->count))
			log_error(run->host->log, take(error), "skipped");
		if (!error && run->listed)
			error = output_spill(&run->output);
	}
	return error;
}

/* -d: prints the code of the targets instead of tracing them. */
static struct error *disassemble(const struct request_choice *choice, const struct output_choice *output_choice,
				 const struct log *log)
{
	cleanup(host_close) struct host host = request_host(choice, log);
	const struct match_request matching = request_for_matching(&choice->request);
	struct disassembly run = { .host = &host, .wanted = choice->disasm_bytes, .format = output_choice->format };
	cleanup_vec disasm_range_vec ranges = { 0 };
	struct error *error;
	const char *path;

	if (run.wanted > DISASM_BYTES_MAX)
		return error_fix(error_usage("-B is at most 1M"), "leave it out to get whole functions");
	error = disasm_ranges_match(&host, &matching, !run.wanted, &ranges);
	if (!error && host.vmlinux)
		error = kernel_debug_file(&host, NULL, &path);
	error = error ?: output_open(&run.output, output_choice->path);
	if (!error) {
		run.style = output_style(&run.output);
		run.style.intel_syntax = choice->intel_syntax;
		error = list_all(&run, &ranges) ?: output_finish(&run.output);
	}
	output_close(&run.output);
	buffer_free(&run.code);
	return error;
}

/* clang-format off */
static const struct option_spec disasm_options[] = {
	{ "disasm", 'd', OPTION_FLAG, CHOICE(request.targets.disassemble), NULL, "disassemble the targets and exit", NULL },
	{ "disasm-bytes", 'B', OPTION_SIZE, CHOICE(disasm_bytes), "N", "only N bytes of each; 0 guesses", NULL },
	{ 0 },
};
/* clang-format on */

static struct error *parse(struct invocation *invocation, struct request_choice *choice, struct output_choice *output)
{
	const struct option_group groups[] = {
		TARGET_GROUPS(choice),
		{ NULL, limit_options, choice },
		DETAIL_GROUPS_WITH_TREE(choice),
		{ NULL, disasm_options, choice },
		{ NULL, output_options, output },
		{ 0 },
	};
	const struct syntax syntax = {
		.verb = "trace",
		.usage = "lbrtrace [trace] TARGET... [OPTION...] [-- COMMAND...]",
		.explained = "kfunc|syscall|tracepoint|prog|uprobe|errors|filter|slower-than|why|view",
		.mentioned =
			"usdt|raw-tracepoint|lsm|xdp|tc|load|filter-pid|comm|cgroup|filter-pkt|duration|limit-events|"
			"branch-source|suppress-lbr|branch-filter|tree|depth|"
			"mode|output-arg|output-stack|dry-run|disasm|output|format",
		.examples = "  lbrtrace -k do_mprotect_pkey --errors --why -- ./program\n"
			    "  lbrtrace -s openat --filter 'filename ~ \"/etc/*\"' --duration 5s\n"
			    "  lbrtrace -p name:my_filter --view source --limit-events 5\n",
		.takes_command = true,
		.groups = groups,
	};
	struct error *error = options_parse(invocation, &syntax);

	return error || invocation->answered ? error : request_finish(choice, invocation);
}

struct printing {
	const struct run *run;
	struct reinforcement *reinforcement;
};

static struct error *print_events(struct tracer *tracer, const struct plan *plan, struct output *output,
				  const void *context)
{
	const struct printing *printing = context;
	const struct run *run = printing->run;
	cleanup(printer_free) struct printer printer = request_printer(
		run->choice, run->output.format == OUTPUT_JSON ? &json_events : &text_events, output, plan->host->log);
	cleanup(analyzer_free) struct analyzer analyzer = { printer.catalog = catalog_new(),
							    .next = printer_sink(&printer) };
	cleanup(decoder_free) struct decoder decoder = { analyzer.catalog, .events = analyzer_sink(&analyzer) };
	struct record_sink sink = decoder_sink(&decoder);

	return reinforcement_run(printing->reinforcement, tracer, plan, &sink, &analyzer);
}

struct error *trace_main(struct invocation *invocation)
{
	cleanup(request_choice_free) struct request_choice choice = request_defaults();
	struct reinforcement reinforcement = { 0 };
	struct run run = { .choice = &choice, .consume = print_events };
	const struct printing printing = { &run, &reinforcement };
	struct error *error = parse(invocation, &choice, &run.output);

	if (error || invocation->answered)
		return error;
	if (choice.request.targets.disassemble)
		return disassemble(&choice, &run.output, &invocation->log);
	/* A command's calls may not come again. BPF programs and user functions each have only one source. */
	choice.request.paths.probes_can_come_later = !choice.request.tasks.command &&
						     !target_words_name_programs(&choice.request.targets) &&
						     !choice.request.targets.user_functions.count;
	run.context = &printing;
	error = run_request(invocation, &run);
	plan_free(&reinforcement.plan);
	return error;
}
