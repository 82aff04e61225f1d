/* lbrtrace record: saves the record stream instead of printing it. */
#include "analyze/path/entry.h"
#include "cli/request_options.h"
#include "cli/run.h"
#include "render/event/catalog_prefetch.h"
#include "source/sampling/sampler.h"
#include "store/writer.h"

#define RECORD(field) offsetof(struct record_choice, field)

struct record_choice {
	struct request_choice common;
	const char *path;
	uint64_t size_limit;
};

/* clang-format off */
static const struct option_spec record_options[] = {
	{ "write", 'w', OPTION_TEXT, RECORD(path), "FILE", "the recording; - for standard output", NULL },
	{ "continuous", 0, OPTION_FLAG, RECORD(common.request.paths.continuous), NULL, "every branch; without targets, LBR samples", NULL },
	{ "max-size", 0, OPTION_SIZE, RECORD(size_limit), "SIZE", "keep only the newest data", NULL },
	{ 0 },
};
/* clang-format on */

static bool wants_samples(const struct request *request)
{
	return request->paths.continuous && !target_words_name_any(&request->targets);
}

static struct error *check_sampling_options(const struct request_choice *choice)
{
	const struct request *request = &choice->request;
	const struct {
		bool is_given;
		const char *name;
	} for_calls[] = {
		{ request->targets.all_modules, "--kfunc-all-kmods" },
		{ request->targets.excluded.count, "--exclude" },
		{ request->max_functions, "--max-functions" },
		{ request->tasks.comms.count, "--comm" },
		{ request->tasks.cgroup, "--cgroup" },
		{ request->capture.errors.enabled, "--errors" },
		{ request->capture.filters.count, "--filter or --slower-than" },
		{ request->capture.packet_filters.count, "--filter-pkt" },
		{ request->paths.source == SOURCE_SOFT, "--branch-source soft" },
		{ request->paths.source == SOURCE_NONE, "--branch-source none" },
		{ request->paths.why, "--why" },
		{ choice->view != VIEW_BRANCHES, "--view" },
		{ request->paths.depth, "--depth" },
		{ request->paths.followed.count, "--follow" },
		{ request->paths.max_probes != request_defaults().request.paths.max_probes, "--max-probes" },
		{ request->capture.mode != MODE_EXIT, "--mode" },
		{ request->capture.values.count, "--output-arg" },
		{ request->capture.packet_summary, "--output-pkt" },
		{ request->capture.stack, "--output-stack" },
		{ request->capture.user_stack, "--output-ustack" },
		{ choice->dry_run, "--dry-run" },
	};

	for (size_t i = 0; i < COUNT_OF(for_calls); i++)
		if (for_calls[i].is_given)
			return error_fix(error_usage("%s does not apply to LBR samples", for_calls[i].name),
					 "drop it, or name a target such as -k FUNCTION");
	vec_each (pid, &request->tasks.pids)
		if (!*pid)
			return error_fix(error_usage("pid 0 cannot be sampled alone"), "drop --filter-pid");
	return NULL;
}

static struct error *finish(struct record_choice *choice, const struct invocation *invocation)
{
	struct request *request = &choice->common.request;

	if (!choice->path)
		return error_fix(error_usage("record needs a file"), "name it with -w FILE");
	if (choice->size_limit && choice->size_limit < RECORDING_LIMIT_MIN)
		return error_usage("--max-size must be at least %dK", RECORDING_LIMIT_MIN >> 10);
	if (wants_samples(request))
		return check_sampling_options(&choice->common) ?: request_finish(&choice->common, invocation);
	if (request->paths.continuous) {
		if (request->paths.source == SOURCE_LBR || request->paths.source == SOURCE_NONE)
			return error_fix(error_usage("--continuous with targets needs the software engine"),
					 "drop --branch-source");
		request->paths.source = SOURCE_SOFT;
	}
	return request_finish(&choice->common, invocation);
}

static struct error *parse(struct invocation *invocation, struct record_choice *choice)
{
	const struct option_group groups[] = {
		{ "Recording", record_options, choice },
		TARGET_GROUPS(&choice->common),
		{ NULL, limit_options, &choice->common },
		DETAIL_GROUPS(&choice->common),
		{ 0 },
	};
	const struct syntax syntax = {
		.verb = "record",
		.usage = "lbrtrace record [TARGET...] -w FILE [OPTION...] [-- COMMAND...]\n"
			 "Saves what trace would print, for 'lbrtrace report' on any machine.",
		.explained = "write|continuous|max-size|kfunc|syscall|errors|filter|duration",
		.mentioned = "tracepoint|prog|uprobe|lsm|xdp|tc|filter-pid|comm|cgroup|slower-than|limit-events|"
			     "branch-source|branch-filter|depth|mode|output-arg|output-stack|output-ustack|buffer-size",
		.examples = "  lbrtrace record -s openat --errors -w opens.lbr --duration 10s\n"
			    "  lbrtrace record -k tcp_v4_rcv --continuous --max-size 64M -w tcp.lbr\n"
			    "  lbrtrace record --continuous -w all.lbr -- ./program\n",
		.takes_command = true,
		.groups = groups,
	};
	struct error *error = options_parse(invocation, &syntax);

	return error || invocation->answered ? error : finish(choice, invocation);
}

/* What writes the record stream. */
struct producer {
	struct error *(*run)(void *context, const struct record_sink *sink, struct catalog *catalog);
	void *context;
	const struct summary *summary; /* complete after the run */
};

static struct error *save(const struct producer *producer, const struct record_choice *choice, const struct log *log)
{
	cleanup(recording_close) struct recording recording = { 0 };
	cleanup(catalog_prefetch_free) struct catalog_prefetch prefetch = { .catalog = catalog_new() };
	cleanup(decoder_free) struct decoder decoder = { .catalog = prefetch.catalog,
							 .events = catalog_prefetch_sink(&prefetch) };
	cleanup(tee_free) struct tee tee = {
		decoder_sink(&decoder), recording_sink(&recording), decoder.catalog, { 0 }
	};
	struct record_sink sink = tee_sink(&tee);
	struct error *error = recording_open(&recording, choice->path, choice->size_limit, log);

	error = error ?: producer->run(producer->context, &sink, decoder.catalog) ?: recording_finish(&recording);
	if (!error) {
		announce_summary(log, catalog_session(decoder.catalog), producer->summary);
		log_notice(log, "wrote %llu bytes to %s", (unsigned long long)recording.chunks.file_size, choice->path);
	}
	return error;
}

struct planned_run {
	struct tracer *tracer;
	const struct plan *plan;
};

static struct error *run_tracer(void *context, const struct record_sink *sink, struct catalog *catalog)
{
	const struct planned_run *run = context;

	return tracer_run(run->tracer, run->plan, sink, catalog);
}

static struct error *record_calls(struct tracer *tracer, const struct plan *plan, struct output *output,
				  const void *choice)
{
	const struct producer producer = { run_tracer, &(struct planned_run){ tracer, plan }, &tracer->summary };

	(void)output;
	return save(&producer, choice, plan->host->log);
}

static struct error *run_sampler(void *sampler, const struct record_sink *sink, struct catalog *catalog)
{
	return sampler_run(sampler, sink, catalog);
}

static struct error *record_samples(struct invocation *invocation, const struct record_choice *choice)
{
	cleanup(host_close) struct host host = request_host(&choice->common, &invocation->log);
	struct sampler sampler = { .reader.possible_kinds = branch_possible_kinds };
	const struct producer producer = { run_sampler, &sampler, &sampler.reader.summary };
	struct error *error =
		sampler_open(&sampler, &host, &choice->common.request) ?: save(&producer, choice, host.log);

	invocation->child = sampler_close(&sampler);
	return error;
}

struct error *record_main(struct invocation *invocation)
{
	struct record_choice choice = { .common = request_defaults() };
	const struct run run = { .choice = &choice.common, .consume = record_calls, .context = &choice };
	struct error *error = parse(invocation, &choice);

	choice.common.is_recorded = true;
	if (!error && !invocation->answered)
		error = wants_samples(&choice.common.request) ? record_samples(invocation, &choice)
							      : run_request(invocation, &run);
	request_choice_free(&choice.common);
	return error;
}
