/* lbrtrace record: saves the record stream instead of printing it. */
#include "cli/dry_run.h"
#include "cli/request_options.h"
#include "event/scrub.h"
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

static struct error *finish(struct record_choice *choice, const struct invocation *invocation)
{
	struct request *request = &choice->common.request;

	if (!choice->path)
		return error_fix(error_usage("record needs a file"), "name it with -w FILE");
	if (request->disassemble)
		return error_usage("-d is an option of trace, not of record");
	if (choice->size_limit && choice->size_limit < RECORDING_LIMIT_MIN)
		return error_usage("--max-size must be at least %dK", RECORDING_LIMIT_MIN >> 10);
	if (request->continuous && request_has_targets(request)) {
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

static struct error *save_events(struct tracer *tracer, const struct record_choice *choice, const struct log *log)
{
	cleanup(recording_close) struct recording recording = { 0 };
	cleanup(gleaner_free) struct gleaner gleaner = { .catalog = catalog_new() };
	cleanup(decoder_free) struct decoder decoder = { .catalog = gleaner.catalog, .events = gleaner_sink(&gleaner) };
	struct tee tee = { decoder_sink(&decoder), recording_sink(&recording), decoder.catalog, { 0 } };
	struct record_sink sink = { tee_write, tee_flush, &tee };
	struct error *error = recording_open(&recording, choice->path, choice->size_limit, log);

	error = error ?: tracer_attach(tracer, &sink, decoder.catalog) ?: tracer_run(tracer) ?: recording_finish(&recording);
	buffer_free(&tee.scrubbed);
	if (!error) {
		announce_summary(log, &tracer->summary);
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

struct error *record_main(struct invocation *invocation)
{
	struct record_choice choice = { .common = request_defaults() };
	cleanup(host_close) struct host host = { 0 };
	struct tracer tracer = { 0 };
	struct error *error = parse(invocation, &choice);

	if (!error && !invocation->helped) {
		host = request_host(&choice.common, &invocation->log);
		/* The report may ask for any view. */
		host.wants_source_text = true;
		error = tracer_plan(&tracer, &host, &choice.common.request);
		error = error
				?: choice.common.dry_run ? print_plan(&tracer.plan)
							 : save_events(&tracer, &choice, host.log);
		invocation->status = tracer_close(&tracer);
	}
	request_choice_free(&choice.common);
	return error;
}
