/* lbrtrace why: from a symptom to the condition that decided it. */
#include <unistd.h>

#include "base/text.h"
#include "cli/output.h"
#include "cli/request_options.h"
#include "investigate/failures.h"
#include "investigate/packets.h"
#include "investigate/slowness.h"
#include "render/causes.h"
#include "render/delays.h"
#include "render/journeys.h"
#include "store/writer.h"

#define WHY(field) offsetof(struct why_choice, field)
#define NOT_GIVEN UINT64_MAX
#define PROBES_MAX 4096

struct why_choice {
	struct request_choice common;
	struct output_choice output;
	const char *recording;
	uint64_t runs;
	bool wants_all, may_use_lbr, may_use_breakpoints;
};

static struct error *apply_view(void *field, const char *value, struct arena *arena)
{
	struct request_choice *choice = field;
	int position = 0;
	struct error *error = parse_choice("branches|source|asm", value, &position);

	(void)arena;
	choice->view = position;
	choice->has_view = true;
	return error;
}

/* clang-format off */
static const struct option_spec why_options[] = {
	{ "all", 0, OPTION_FLAG, WHY(wants_all), NULL, "explain every distinct failure", NULL },
	{ "runs", 0, OPTION_COUNT, WHY(runs), "N", "run COMMAND at most N times; default 5", NULL },
	{ "write", 'w', OPTION_TEXT, WHY(recording), "FILE", "also save the answer, for report", NULL },
	{ "view", 0, OPTION_CUSTOM, WHY(common), "branches|source|asm", "also show the path of each answer", apply_view },
	{ "tree", 0, OPTION_FLAG, WHY(common.wants_tree), NULL, "also show the calls around each answer", NULL },
	{ "branch-source", 0, OPTION_CUSTOM, WHY(common.request.paths.source), SOURCE_WORDS, "soft never tries the LBR first", apply_branch_source },
	{ "max-probes", 0, OPTION_COUNT, WHY(common.request.paths.max_probes), "N", "the software engine's budget; default 4096", NULL },
	{ "vmlinux", 0, OPTION_TEXT, WHY(common.vmlinux), "FILE", "the kernel's debug symbols", NULL },
	{ "source-dir", 0, OPTION_TEXTS, WHY(common.source_folders), "DIR", "where the source text is", NULL },
	{ "buffer-size", 0, OPTION_SIZE, WHY(common.request.buffer_size), "SIZE", "the size of the ring buffer", NULL },
	{ 0 },
};
/* clang-format on */

static bool any_filter_has(const struct request *request, const char *word)
{
	vec_each (filter, &request->capture.filters)
		if (strstr(*filter, word))
			return true;
	return false;
}

static bool follows_packets(const struct request *request)
{
	return capture_filters_packets(&request->capture) && !target_words_name_any(&request->targets);
}

static struct error *check_question(const struct why_choice *choice)
{
	const struct request *request = &choice->common.request;
	const struct task_filter *tasks = &request->tasks;
	bool has_targets = target_words_name_any(&request->targets);

	if (any_filter_has(request, "$duration"))
		return error_fix(
			error_usage("a filter on $duration would hide the fast calls, which why compares with"),
			"use --slower-than TIME");
	if (request->slow.is_given && !has_targets)
		return error_fix(
			error_usage("--slower-than needs a target, whose calls it times"),
			"name one, such as -s pwrite64; lbrtrace stat -s '*' --hist duration shows which are slow");
	if (request->slow.is_given && (target_words_name_programs(&request->targets) || choice->common.wants_tree ||
				       request->paths.source != SOURCE_SOFT))
		return error_fix(
			error_usage("--slower-than works without --tree, with probes, on functions and system calls"),
			"'lbrtrace trace TARGET --slower-than TIME' takes any target, --tree and any branch source");
	if (follows_packets(request) && (tasks->pids.count || tasks->comms.count || tasks->cgroup))
		return error_fix(error_usage("a packet belongs to no task, so only its headers can choose it"),
				 "drop --filter-pid, --comm and --cgroup; --filter-netns chooses a namespace");
	if (follows_packets(request) && (choice->runs != NOT_GIVEN || request->capture.errors.enabled))
		return error_fix(error_usage("--runs and --errors are for calls that fail, and not for packets"),
				 "drop them; a command only sets how long to watch");
	if (!has_targets && request->capture.filters.count)
		return error_fix(error_usage("--filter needs a target, whose arguments it tests"),
				 "name one, such as -s openat");
	if (!has_targets && !follows_packets(request) && !tasks->command && !tasks->pids.count && !tasks->comms.count &&
	    !tasks->cgroup)
		return error_fix(
			error_usage("why needs something that fails"),
			"give a command after --, a process with --filter-pid, packets with --filter-pkt, or a "
			"target such as -s mount");
	if (request->targets.tracepoints.count || request->targets.raw_tracepoints.count ||
	    request->targets.usdt_probes.count)
		return error_fix(error_usage("a tracepoint has no result to explain"),
				 "name a function or a system call");
	if (request->paths.source == SOURCE_NONE)
		return error_fix(error_usage("why needs branches"), "drop --branch-source none");
	if (!choice->runs)
		return error_fix(error_usage("--runs is at least 1"), "--runs 1 never repeats the command");
	if (choice->runs != NOT_GIVEN && !tasks->command)
		return error_fix(error_usage("--runs is for a command"), "give one after --, or drop --runs");
	if (text_equal(choice->recording, "-") && !choice->output.path)
		return error_fix(error_usage("-w - would mix the recording with the answer"), "name a file");
	return NULL;
}

static struct error *parse(struct invocation *invocation, struct why_choice *choice)
{
	const struct option_group groups[] = {
		{ "Options", why_options, choice },
		{ NULL, output_options, &choice->output },
		TARGET_GROUPS(&choice->common),
		{ NULL, limit_options, &choice->common },
		{ 0 },
	};
	const struct syntax syntax = {
		.verb = "why",
		.usage = "lbrtrace why [TARGET...] [OPTION...] [-- COMMAND...]\n"
			 "Names the line that made a call fail or be slow, or that dropped a packet.\n"
			 "A COMMAND that fails is run again.",
		.explained = "all|runs|view|write|filter-pid|syscall|filter|filter-pkt|slower-than",
		.mentioned =
			"tree|format|output|kfunc|uprobe|comm|cgroup|errors|duration|limit-events|vmlinux|source-dir",
		.examples = "  lbrtrace why -- ip link add v0 type veth peer name v1\n"
			    "  lbrtrace why -s pwrite64 --slower-than 3ms --filter-pid 4242\n"
			    "  lbrtrace why --filter-pkt 'host 10.1.0.2 and port 7001'\n",
		.takes_command = true,
		.groups = groups,
	};
	struct request *request = &choice->common.request;
	struct error *error = options_parse(invocation, &syntax);

	if (error || invocation->answered)
		return error;
	request->tasks.command = invocation->command;
	request->paths.why = true;
	if (follows_packets(request)) {
		request->capture.tracks_packets = request->tasks.all_tasks = true;
		choice->wants_all |= choice->common.wants_tree || invocation->log.verbose;
		choice->common.wants_tree = false;
	} else if (!request->slow.is_given) {
		request->capture.errors.is_broad = !request->capture.errors.enabled;
		request->capture.errors.enabled |= !any_filter_has(request, "retval");
	}
	request->paths.aims_breakpoints = true;
	choice->may_use_lbr = !source_logs_hits(request->paths.source);
	choice->may_use_breakpoints =
		request->paths.source == SOURCE_AUTO || request->paths.source == SOURCE_BREAKPOINTS;
	/* Probes do not see into BPF programs, but only they can be added to. */
	if (choice->may_use_breakpoints && !target_words_name_programs(&request->targets))
		request->paths.source = SOURCE_SOFT;
	return check_question(choice) ?: request_finish(&choice->common, invocation);
}

/* What reads the stream, and so steers the run. One of them is set. */
struct reader {
	struct casebook *casebook;
	struct journal *journal;
	struct ledger *ledger;
};

static struct findings_sink open_reader(const struct request *request, struct printer *printer, struct reader *reader)
{
	if (request->slow.is_given)
		return delays_sink(printer, &reader->ledger);
	if (follows_packets(request))
		return journeys_sink(printer, &reader->journal);
	return causes_sink(printer, &reader->casebook);
}

static struct error *run(struct investigation *investigation, const struct record_sink *sink, struct reader reader)
{
	if (reader.ledger)
		return investigate_slowness(investigation, sink, reader.ledger);
	if (reader.journal)
		return investigate_packets(investigation, sink, reader.journal);
	return investigate_failures(investigation, sink, reader.casebook);
}

static struct error *answer(struct investigation *investigation, const struct why_choice *choice,
			    struct printer *printer)
{
	struct reader reader = { 0 };
	cleanup(analyzer_free) struct analyzer analyzer = {
		printer->catalog, .next = open_reader(investigation->request, printer, &reader)
	};
	cleanup(decoder_free) struct decoder decoder = { analyzer.catalog, .events = analyzer_sink(&analyzer) };
	cleanup(recording_close) struct recording recording = { 0 };
	cleanup(tee_free) struct tee tee = {
		decoder_sink(&decoder), recording_sink(&recording), decoder.catalog, { 0 }
	};
	const struct record_sink saved = tee_sink(&tee);

	if (!choice->recording)
		return run(investigation, &tee.decoder, reader);
	return recording_open(&recording, choice->recording, 0, investigation->log)
		       ?: run(investigation, &saved, reader) ?: recording_finish(&recording);
}

static struct error *investigate(struct invocation *invocation, const struct why_choice *choice)
{
	struct investigation investigation = {
		.request = &choice->common.request,
		.log = &invocation->log,
		.run_limit = choice->runs == NOT_GIVEN ? 0 : choice->runs,
		.wants_all = choice->wants_all,
		.may_use_lbr = choice->may_use_lbr,
		.may_use_breakpoints = choice->may_use_breakpoints,
		.shows_progress = isatty(STDERR_FILENO),
	};
	cleanup(host_close) struct host host = request_host(&choice->common, &invocation->log);
	cleanup(output_close) struct output output = { 0 };
	struct error *error = investigation_open(&investigation, &host) ?: output_open(&output, choice->output.path);

	if (!error) {
		cleanup(printer_free) struct printer printer = request_printer(
			&choice->common, choice->output.format == OUTPUT_JSON ? &json_events : &text_events, &output,
			&invocation->log);

		printer.catalog = catalog_new();
		error = answer(&investigation, choice, &printer) ?: output_finish(&output);
	}
	invocation->child = investigation_close(&investigation);
	invocation->status = investigation.status % STATUS_STILL_RUNNING;
	return error;
}

struct error *why_main(struct invocation *invocation)
{
	struct why_choice choice = { .common = request_defaults(), .runs = NOT_GIVEN };
	struct error *error;

	choice.common.finds_targets = true;
	choice.common.request.paths.max_probes = PROBES_MAX;
	error = parse(invocation, &choice);
	if (!error && !invocation->answered)
		error = investigate(invocation, &choice);
	request_choice_free(&choice.common);
	return error;
}
