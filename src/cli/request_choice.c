#include "cli/request_choice.h"

#include <errno.h>
#include <sys/stat.h>

#include "cli/output.h"
#include "event/branch_filter.h"

#define MAX_PROBES_DEFAULT 1024

struct request_choice request_defaults(void)
{
	return (struct request_choice){ .request.paths = { .source = SOURCE_AUTO, .max_probes = MAX_PROBES_DEFAULT } };
}

struct host request_host(const struct request_choice *choice, const struct log *log)
{
	return (struct host){
		.root = "",
		.log = log,
		.vmlinux = choice->vmlinux,
		.source_folders = &choice->source_folders,
		.wants_source_text = choice->is_recorded || choice->request.targets.disassemble ||
				     choice->request.paths.why || choice->view != VIEW_BRANCHES,
	};
}

struct printer request_printer(const struct request_choice *choice, const struct event_format *format,
			       struct output *output, const struct log *log)
{
	struct printer printer = {
		.format = format,
		.output = output,
		.style = output_style(output),
		.log = log,
		.explains = choice->request.paths.why,
	};

	printer.style.view = choice->view;
	printer.style.intel_syntax = choice->intel_syntax;
	return printer;
}

static struct error *check_branch_options(const struct request_choice *choice)
{
	const struct request *request = &choice->request;
	const char *reader = request->paths.why ? "--why" : choice->view != VIEW_BRANCHES ? "--view" : NULL;
	const char *callees = request->paths.depth ? "--depth" : request->paths.followed.count ? "--follow" : NULL;
	const char *excluder = choice->excluded_branches.count ? "--branch-exclude" : NULL;
	const char *user = reader ?: callees ?: choice->branch_words.count ? "--branch-filter" : excluder;

	if (user && request->paths.source == SOURCE_NONE)
		return error_fix(error_usage("%s needs branches, which are switched off", user),
				 "drop --suppress-lbr or --branch-source none");
	if (reader && (request->paths.branch_filter.kinds != BRANCH_ALL || request->paths.branch_filter.call_stack))
		return error_fix(error_usage("%s needs every branch of a call", reader), "drop the branch filter");
	if (callees && request->paths.source == SOURCE_LBR)
		return error_fix(
			error_usage("%s is for the software engine; the LBR records callees by itself", callees),
			"drop it, or use --branch-source soft");
	if (request->capture.mode == MODE_ENTRY &&
	    (request->paths.why || callees || request->paths.source == SOURCE_SOFT))
		return error_fix(error_usage("%s needs the end of the call, which -m entry does not see",
					     request->paths.why ? "--why" : callees ?: "--branch-source soft"),
				 "use -m exit or -m both");
	if (request->paths.branch_filter.call_stack && request->paths.source == SOURCE_SOFT)
		return error_fix(error_usage("call_stack is a mode of the LBR"), "use --output-stack instead");
	return NULL;
}

static struct error *check_source_folders(const struct request_choice *choice)
{
	struct stat status;

	vec_each (folder, &choice->source_folders) {
		int code = stat(*folder, &status) ? errno : S_ISDIR(status.st_mode) ? 0 : ENOTDIR;

		if (code)
			return error_fix(error_os(code, "--source-dir %s", *folder),
					 "name the folder that holds the unpacked source");
	}
	return NULL;
}

static struct error *check_disasm_options(const struct request_choice *choice)
{
	const struct request *request = &choice->request;

	if (request->targets.disassemble && request->tasks.command)
		return error_fix(error_usage("-d runs no command"), "drop the command, or drop -d to trace it");
	if (!request->targets.disassemble && choice->disasm_bytes)
		return error_fix(error_usage("-B is for disassembly"), "add -d");
	return NULL;
}

static struct error *choose_branches(struct request_choice *choice)
{
	struct request *request = &choice->request, in_kernel = *request;
	struct branch_selection left;
	struct error *error = branch_filter_parse(&choice->branch_words, &request->paths.branch_filter)
				      ?: branch_exclusion_parse(&choice->excluded_branches, &left);

	if (error)
		return error;
	in_kernel.targets.user_functions.count = 0;
	if ((!left.kernel && target_words_name_any(&in_kernel.targets)) ||
	    (!left.user && request->targets.user_functions.count))
		return error_fix(error_usage("--branch-exclude leaves no branch of the %s targets",
					     left.kernel ? "user" : "kernel"),
				 "drop the level, or use --branch-source none");
	return branch_filter_narrow(&request->paths.branch_filter, left.filter);
}

struct error *request_finish(struct request_choice *choice, const struct invocation *invocation)
{
	struct request *request = &choice->request;
	struct error *error = choose_branches(choice);

	request->tasks.command = invocation->command;
	if (choice->dry_run && !request->max_functions)
		request->max_functions = UINT64_MAX;
	error = error_first(error, check_source_folders(choice)) ?: check_disasm_options(choice);
	if (error)
		return error;
	if (!target_words_name_any(&request->targets) && !request->paths.continuous)
		return error_fix(error_usage("there is no target to trace"),
				 "name one, such as -k vfs_open or -p name:my_program; see 'lbrtrace --help'");
	if (request->capture.errors.enabled && request->capture.mode == MODE_ENTRY)
		return error_fix(error_usage("--errors needs the result, which -m entry does not see"),
				 "use -m exit or -m both");
	error = check_branch_options(choice);
	if (!error && choice->has_duration && !request->duration_ns)
		log_notice(&invocation->log, "a --duration of 0 means for ever, so there is no time limit");
	return error;
}

void request_choice_free(struct request_choice *choice)
{
	request_free(&choice->request);
	vec_free(&choice->source_folders);
	vec_free(&choice->branch_words);
	vec_free(&choice->excluded_branches);
}
