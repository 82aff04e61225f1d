/* lbrtrace record: saves the record stream instead of printing it. */
#include "analyze/entry.h"
#include "cli/dry_run.h"
#include "cli/request_options.h"
#include "event/scrub.h"
#include "live/sampler.h"
#include "live/tracer.h"
#include "render/gleaner.h"
#include "store/writer.h"

#define RECORD(field) offsetof(struct record_choice, field)

struct record_choice {
	struct request_choice common;
	const char *path;
	uint64_t size_limit;
};

/* Each record is decoded before it is saved, so that the answers to what it raises are saved ahead of it. */
struct tee {
	struct record_sink decoder, file;
	const struct catalog *catalog;
	struct buffer scrubbed;
};

/* clang-format off */
static const struct option_spec record_options[] = {
	{ "write", 'w', OPTION_TEXT, RECORD(path), "FILE", "the recording; - for standard output", NULL },
	{ "continuous", 0, OPTION_FLAG, RECORD(common.request.continuous), NULL, "every branch of the targets; without any, LBR samples", NULL },
	{ "max-size", 0, OPTION_SIZE, RECORD(size_limit), "SIZE", "keep only the newest data", NULL },
	{ 0 },
};
/* clang-format on */

static bool wants_samples(const struct request *request)
{
	return request->continuous && !request_has_targets(request);
}

static struct error *check_sampling_options(const struct request_choice *choice)
{
	const struct request *request = &choice->request;
	const struct {
		bool is_given;
		const char *name;
	} for_calls[] = {
		{ request->all_modules, "--kfunc-all-kmods" },
		{ request->excluded.count, "--exclude" },
		{ request->max_functions, "--max-functions" },
		{ request->comms.count, "--comm" },
		{ request->cgroup, "--cgroup" },
		{ request->errors.enabled, "--errors" },
		{ request->filters.count, "--filter or --slower-than" },
		{ request->packet_filters.count, "--filter-pkt" },
		{ request->source == SOURCE_SOFT, "--branch-source soft" },
		{ request->source == SOURCE_NONE, "--branch-source none" },
		{ request->why, "--why" },
		{ choice->view != VIEW_BRANCHES, "--view" },
		{ request->depth, "--depth" },
		{ request->followed.count, "--follow" },
		{ request->max_probes != request_defaults().request.max_probes, "--max-probes" },
		{ request->mode != MODE_EXIT, "--mode" },
		{ request->values.count, "--output-arg" },
		{ request->packet_summary, "--output-pkt" },
		{ request->stack, "--output-stack" },
		{ request->user_stack, "--output-ustack" },
		{ choice->dry_run, "--dry-run" },
	};

	for (size_t i = 0; i < COUNT_OF(for_calls); i++)
		if (for_calls[i].is_given)
			return error_fix(error_usage("%s does not apply to LBR samples", for_calls[i].name),
					 "drop it, or name a target such as -k FUNCTION");
	vec_each (pid, &request->pids)
		if (!*pid)
			return error_fix(error_usage("pid 0 cannot be sampled alone"), "drop --filter-pid");
	return NULL;
}

static struct error *finish(struct record_choice *choice, const struct invocation *invocation)
{
	struct request *request = &choice->common.request;

	if (!choice->path)
		return error_fix(error_usage("record needs a file"), "name it with -w FILE");
	if (request->disassemble)
		return error_usage("-d is an option of trace, not of record");
	if (choice->size_limit && choice->size_limit < RECORDING_LIMIT_MIN)
		return error_usage("--max-size must be at least %dK", RECORDING_LIMIT_MIN >> 10);
	if (wants_samples(request))
		return check_sampling_options(&choice->common) ?: request_finish(&choice->common, invocation);
	if (request->continuous) {
		if (request->source == SOURCE_LBR || request->source == SOURCE_NONE)
			return error_fix(error_usage("--continuous with targets needs the software engine"),
					 "drop --branch-source");
		request->source = SOURCE_SOFT;
	}
	return request_finish(&choice->common, invocation);
}

static struct error *parse(struct invocation *invocation, struct record_choice *choice)
{
	const struct option_group groups[] = {
		{ "Recording", record_options, choice },
		{ "Which calls", call_options, &choice->common },
		{ OPTIONS_UNLISTED, target_options, &choice->common },
		{ OPTIONS_UNLISTED, branch_options, &choice->common },
		{ OPTIONS_UNLISTED, gather_options, &choice->common },
		{ 0 },
	};
	const struct syntax syntax = {
		.verb = "record",
		.usage = "lbrtrace record [TARGET...] [--continuous] -w FILE [OPTION...] [-- COMMAND...]\n"
			 "Targets, and the options for branches and values, are those of trace.",
		.examples = "  lbrtrace record -s openat --errors -w opens.lbr --duration 10s\n"
			    "  lbrtrace record -k tcp_v4_rcv --continuous --max-size 64M -w tcp.lbr\n"
			    "  lbrtrace record --continuous -w all.lbr -- ./program\n",
		.takes_command = true,
		.groups = groups,
	};
	struct error *error = options_parse(invocation, &syntax);

	return error || invocation->helped ? error : finish(choice, invocation);
}

static struct error *tee_write(void *context, const struct record *record)
{
	struct tee *tee = context;
	struct error *error = tee->decoder.write(tee->decoder.context, record);
	struct record clean;

	if (error)
		return error;
	clean = record_scrubbed(tee->catalog, record, &tee->scrubbed);
	return tee->file.write(tee->file.context, &clean);
}

static struct error *tee_flush(void *context)
{
	const struct tee *tee = context;

	return tee->file.flush(tee->file.context);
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
	cleanup(gleaner_free) struct gleaner gleaner = { .catalog = catalog_new() };
	cleanup(decoder_free) struct decoder decoder = { .catalog = gleaner.catalog, .events = gleaner_sink(&gleaner) };
	struct tee tee = { decoder_sink(&decoder), recording_sink(&recording), decoder.catalog, { 0 } };
	struct record_sink sink = { tee_write, tee_flush, &tee };
	struct error *error = recording_open(&recording, choice->path, choice->size_limit, log);

	error = error ?: producer->run(producer->context, &sink, decoder.catalog) ?: recording_finish(&recording);
	buffer_free(&tee.scrubbed);
	if (!error) {
		announce_summary(log, catalog_session(decoder.catalog), producer->summary);
		log_notice(log, "wrote %llu bytes to %s", (unsigned long long)recording.chunks.file_size, choice->path);
	}
	return error;
}

static struct error *print_plan(const struct plan *plan)
{
	struct output output;
	struct error *error = output_open(&output, NULL);

	plan_put(&output.buffer, plan, OUTPUT_TEXT);
	return error ?: output_finish(&output);
}

static struct error *run_tracer(void *tracer, const struct record_sink *sink, struct catalog *catalog)
{
	return tracer_attach(tracer, sink, catalog) ?: tracer_run(tracer);
}

static struct error *record_calls(struct host *host, const struct record_choice *choice, struct command *child)
{
	struct tracer tracer = { 0 };
	const struct producer producer = { run_tracer, &tracer, &tracer.summary };
	struct error *error = tracer_plan(&tracer, host, &choice->common.request);

	if (!error)
		error = choice->common.dry_run ? print_plan(&tracer.plan) : save(&producer, choice, host->log);
	*child = tracer_close(&tracer);
	return error;
}

static struct error *run_sampler(void *sampler, const struct record_sink *sink, struct catalog *catalog)
{
	return sampler_run(sampler, sink, catalog);
}

static struct error *record_samples(struct host *host, const struct record_choice *choice, struct command *child)
{
	struct sampler sampler = { .reader.possible_kinds = branch_possible_kinds };
	const struct producer producer = { run_sampler, &sampler, &sampler.reader.summary };
	struct error *error =
		sampler_open(&sampler, host, &choice->common.request) ?: save(&producer, choice, host->log);

	*child = sampler_close(&sampler);
	return error;
}

struct error *record_main(struct invocation *invocation)
{
	struct record_choice choice = { .common = request_defaults() };
	cleanup(host_close) struct host host = { 0 };
	struct error *error = parse(invocation, &choice);

	if (!error && !invocation->helped) {
		host = request_host(&choice.common, &invocation->log);
		/* The report may ask for any view. */
		host.wants_source_text = true;
		error = wants_samples(&choice.common.request) ? record_samples(&host, &choice, &invocation->child)
							      : record_calls(&host, &choice, &invocation->child);
	}
	request_choice_free(&choice.common);
	return error;
}
