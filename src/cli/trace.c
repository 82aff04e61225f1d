/* lbrtrace [trace]: one record per call or hit. */
#include "cli/disasm.h"
#include "cli/dry_run.h"
#include "cli/output.h"
#include "cli/request_options.h"
#include "live/tracer.h"
#include "render/printer.h"

static struct error *parse(struct invocation *invocation, struct request_choice *choice, struct output_choice *output)
{
	const struct option_group groups[] = {
		{ "Targets (each takes a comma list and wildcards)", target_options, choice },
		{ "Which calls", call_options, choice },
		{ "Branches", branch_options, choice },
		{ "Output", gather_options, choice },
		{ NULL, output_options, output },
		{ 0 },
	};
	const struct syntax syntax = {
		.verb = "trace",
		.usage = "lbrtrace [trace] TARGET... [OPTION...] [-- COMMAND...]",
		.examples = "  lbrtrace -k do_mprotect_pkey --errors -- ./program\n"
			    "  lbrtrace -k 'tcp_v4_*' --comm nginx --suppress-lbr --duration 5s\n"
			    "  lbrtrace -p name:my_xdp_filter --limit-events 5\n",
		.takes_command = true,
		.groups = groups,
	};
	struct error *error = options_parse(invocation, &syntax);

	return error || invocation->helped ? error : request_finish(choice, invocation);
}

static struct error *print_events(struct tracer *tracer, const struct request_choice *choice, struct output *output,
				  enum output_format format)
{
	cleanup(printer_free) struct printer printer = request_printer(
		choice, format == OUTPUT_JSON ? &json_events : &text_events, output, tracer->plan.host->log);
	cleanup(decoder_free) struct decoder decoder = { .catalog = printer.catalog = catalog_new(),
							 .events = printer_sink(&printer) };
	struct record_sink sink = decoder_sink(&decoder);

	return tracer_attach(tracer, &sink, decoder.catalog) ?: tracer_run(tracer);
}

struct error *trace_main(struct invocation *invocation)
{
	cleanup(request_choice_free) struct request_choice choice = request_defaults();
	cleanup(host_close) struct host host = { 0 };
	cleanup(output_close) struct output output = { 0 };
	struct output_choice output_choice = { 0 };
	struct tracer tracer = { 0 };
	struct error *error = parse(invocation, &choice, &output_choice);

	if (error || invocation->helped)
		return error;
	host = request_host(&choice, &invocation->log);
	if (choice.request.disassemble)
		return disassemble(&host, &choice, &output_choice);
	error = tracer_plan(&tracer, &host, &choice.request) ?: output_open(&output, output_choice.path);
	if (!error && choice.dry_run)
		plan_put(&output.buffer, &tracer.plan, output_choice.format);
	else if (!error)
		error = print_events(&tracer, &choice, &output, output_choice.format);
	error = error ?: output_finish(&output);
	invocation->child = tracer_close(&tracer);
	return error;
}
