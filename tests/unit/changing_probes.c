/*
 * changing_probes RECORDING COMM STEP...: one run of the tracer, which changes its hooks and probes at each step. It
 * prints JSON as `trace` does, and saves the same stream. The steps:
 *
 *   hook FUNCTION   adds a set of hooks, with paths      unhook    removes the newest set
 *   probe F,G...    adds a batch to the first set        unprobe   removes the newest batch
 *   run SCRIPT      runs a shell script, and reads no event meanwhile
 */
#include <err.h>

#include "base/text.h"
#include "host/kernel/symbols.h"
#include "live/tracer.h"
#include "render/event/printer.h"
#include "store/writer.h"

#define PLANS_MAX 8

struct run {
	struct host host;
	struct tracer tracer;
	struct request common, requests[PLANS_MAX];
	struct plan plans[PLANS_MAX];
	size_t plan_count;
	batch_vec batches;
	struct arena arena;
};

static void check(struct error *error)
{
	if (error)
		errx(1, "%s", error->message);
}

static void hook(struct run *run, const char *function)
{
	struct request *request = &run->requests[run->plan_count];
	struct plan *plan = &run->plans[run->plan_count++];
	struct hook_set *set;

	*request = run->common;
	vec_push(&request->targets.kernel_functions, function);
	check(plan_make(plan, &run->host, request));
	check(tracer_add_hooks(&run->tracer, plan, &set));
	if (run->plan_count == 1)
		check(tracer_start(&run->tracer));
}

static void probe(struct run *run, const char *list)
{
	cleanup_vec string_vec names = { 0 };
	cleanup_vec u64_vec functions = { 0 };

	split_list(list, &run->arena, &names);
	vec_each (name, &names)
		vec_push(&functions, kernel_symbol_address(&run->host, NULL, *name));
	check(tracer_probe(&run->tracer, run->tracer.sets.items[0], &functions, vec_push(&run->batches, NULL)));
}

static void take_steps(struct run *run, char **word)
{
	struct tracer *tracer = &run->tracer;

	for (; *word; word++) {
		if (text_equal(*word, "hook") && run->plan_count < PLANS_MAX)
			hook(run, *++word);
		else if (text_equal(*word, "unhook") && tracer->sets.count)
			check(tracer_remove_hooks(tracer, *vec_last(&tracer->sets)));
		else if (text_equal(*word, "probe") && tracer->sets.count)
			probe(run, *++word);
		else if (text_equal(*word, "unprobe") && run->batches.count)
			check(tracer_unprobe(tracer, tracer->sets.items[0], run->batches.items[--run->batches.count]));
		else if (!text_equal(*word, "run") || system(*++word)) /* NOLINT(cert-env33-c) */
			errx(1, "failed at '%s'", *word);
	}
}

int main(int argc, char **argv)
{
	static struct run run = { .host.root = "" };
	struct output output;
	struct recording recording = { 0 };
	struct printer printer = { .format = &json_events, .output = &output, .catalog = catalog_new() };
	struct analyzer analyzer = { printer.catalog, .next = printer_sink(&printer) };
	struct decoder decoder = { printer.catalog, .events = analyzer_sink(&analyzer) };
	struct tee tee = { decoder_sink(&decoder), recording_sink(&recording), printer.catalog, { 0 } };
	const struct record_sink sink = tee_sink(&tee);

	if (argc < 5)
		errx(2, "usage: changing_probes RECORDING COMM hook FUNCTION STEP...");
	run.common.paths = (struct path_request){ SOURCE_SOFT, .branch_filter.kinds = BRANCH_ALL, .max_probes = 4096 };
	vec_push(&run.common.tasks.comms, argv[2]);
	check(output_open(&output, NULL));
	check(recording_open(&recording, argv[1], 0, NULL));
	check(tracer_open(&run.tracer, &run.host, &run.common));
	tracer_connect(&run.tracer, &sink, printer.catalog);
	take_steps(&run, argv + 3);
	check(tracer_finish(&run.tracer, NULL));
	check(recording_finish(&recording));
	check(output_finish(&output));
	return tracer_close(&run.tracer).pid;
}
