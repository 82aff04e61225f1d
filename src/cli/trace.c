/* lbrtrace [trace]: one record per call or hit. */
#include "cli/disasm.h"
#include "cli/request_options.h"
#include "cli/run.h"

#define CHOICE(field) offsetof(struct request_choice, field)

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
		DETAIL_GROUPS(choice),
		{ NULL, disasm_options, choice },
		{ NULL, output_options, output },
		{ 0 },
	};
	const struct syntax syntax = {
		.verb = "trace",
		.usage = "lbrtrace [trace] TARGET... [OPTION...] [-- COMMAND...]",
		.explained = "kfunc|syscall|tracepoint|prog|uprobe|errors|filter|slower-than|why|view",
		.mentioned = "raw-tracepoint|lsm|xdp|tc|load|filter-pid|comm|cgroup|filter-pkt|duration|limit-events|"
			     "branch-source|suppress-lbr|branch-filter|depth|"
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

static struct error *print_events(struct tracer *tracer, const struct plan *plan, struct output *output,
				  const void *context)
{
	const struct run *run = context;
	cleanup(printer_free) struct printer printer = request_printer(
		run->choice, run->output.format == OUTPUT_JSON ? &json_events : &text_events, output, plan->host->log);
	cleanup(analyzer_free) struct analyzer analyzer = { printer.catalog = catalog_new(),
							    .next = printer_sink(&printer) };
	cleanup(decoder_free) struct decoder decoder = { analyzer.catalog, .events = analyzer_sink(&analyzer) };
	struct record_sink sink = decoder_sink(&decoder);

	return tracer_run(tracer, plan, &sink, decoder.catalog);
}

struct error *trace_main(struct invocation *invocation)
{
	cleanup(request_choice_free) struct request_choice choice = request_defaults();
	struct run run = { .choice = &choice, .consume = print_events, .context = &run };
	struct error *error = parse(invocation, &choice, &run.output);

	if (error || invocation->answered)
		return error;
	if (choice.request.targets.disassemble)
		return disassemble(&choice, &run.output, &invocation->log);
	return run_request(invocation, &run);
}
