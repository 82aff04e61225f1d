/* lbrtrace record: saves the record stream instead of printing it. */
#include "analyze/path/entry.h"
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
		{ request->paths.source == SOURCE_BREAKPOINTS, "--branch-source breakpoints" },
		{ request->paths.source == SOURCE_NONE, "--branch-source none" },
		{ request->paths.why, "--why" },
		{ choice->view != VIEW_BRANCHES, "--view" },
		{ choice->wants_tree, "--tree" },
		{ request->paths.depth, "--depth" },
		{ request->paths.followed.count, "--follow" },
		{ request->paths.max_probes != request_defaults().request.paths.max_probes, "--max-probes" },
		{ request->paths.max_overhead > 0, "--max-overhead" },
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
			return error_fix(
				error_usage("--continuous with targets needs the software engine or breakpoints"),
				"drop --branch-source");
		if (request->paths.source == SOURCE_AUTO && !target_words_name_programs(&request->targets))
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
		DETAIL_GROUPS_WITH_TREE(&choice->common),
		{ 0 },
	};
	const struct syntax syntax = {
		.verb = "record",
		.usage = "lbrtrace record [TARGET...] -w FILE [OPTION...] [-- COMMAND...]\n"
			 "Saves what trace would print, for 'lbrtrace report' on any machine.",
		.explained = "write|continuous|max-size|kfunc|syscall|errors|filter|duration",
		.mentioned =
			"tracepoint|prog|uprobe|lsm|xdp|tc|filter-pid|comm|cgroup|slower-than|limit-events|"
			"branch-source|branch-filter|tree|depth|mode|output-arg|output-stack|output-ustack|buffer-size",
		.examples = "  lbrtrace record -s openat --errors -w opens.lbr --duration 10s\n"
			    "  lbrtrace record -k tcp_v4_rcv --continuous --max-size 64M -w tcp.lbr\n"
			    "  lbrtrace record --continuous -w all.lbr -- ./program\n",
		.takes_command = true,
		.groups = groups,
	};
	struct error *error = options_parse(invocation, &syntax);

	return error || invocation->answered ? error : finish(choice, invocation);
}

/* Takes the record stream into a file, with all that a report will ask about it. */
struct saver {
	struct recording recording;
	struct catalog_prefetch prefetch;
	struct decoder decoder;
	struct tee tee;
	struct record_sink sink;
};

/* For a zeroed one. Close it after a failure too. */
static struct error *saver_open(struct saver *saver, const struct record_choice *choice, const struct log *log)
{
	struct catalog *catalog = saver->prefetch.catalog = catalog_new();

	saver->decoder = (struct decoder){ catalog, .events = catalog_prefetch_sink(&saver->prefetch) };
	saver->tee = (struct tee){ decoder_sink(&saver->decoder), recording_sink(&saver->recording), catalog, { 0 } };
	saver->sink = tee_sink(&saver->tee);
	return recording_open(&saver->recording, choice->path, choice->size_limit, log);
}

/* Finishes the file, unless the run ended in `error`, which it gives back. */
static struct error *saver_close(struct saver *saver, const struct summary *summary, struct error *error)
{
	struct recording *recording = &saver->recording;

	error = error ?: recording_finish(recording);
	if (!error) {
		announce_summary(recording->log, catalog_session(saver->decoder.catalog), summary);
		log_notice(recording->log, "wrote %llu bytes to %s", (unsigned long long)recording->chunks.file_size,
			   recording->path);
	}
	tee_free(&saver->tee);
	decoder_free(&saver->decoder);
	catalog_prefetch_free(&saver->prefetch);
	recording_close(recording);
	return error;
}

static struct error *record_calls(struct tracer *tracer, const struct plan *plan, struct output *output,
				  const void *choice)
{
	struct saver saver = { 0 };
	struct error *error = saver_open(&saver, choice, plan->host->log);

	(void)output;
	error = error ?: tracer_run(tracer, plan, &saver.sink, saver.decoder.catalog);
	return saver_close(&saver, &tracer->summary, error);
}

static struct error *record_samples(struct invocation *invocation, const struct record_choice *choice)
{
	cleanup(host_close) struct host host = request_host(&choice->common, &invocation->log);
	struct sampler sampler = { .reader.possible_kinds = branch_possible_kinds };
	struct saver saver = { 0 };
	struct error *error = sampler_open(&sampler, &host, &choice->common.request);

	if (!error) {
		error = saver_open(&saver, choice, host.log)
				?: sampler_run(&sampler, &saver.sink, saver.decoder.catalog);
		error = saver_close(&saver, &sampler.reader.summary, error);
	}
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
