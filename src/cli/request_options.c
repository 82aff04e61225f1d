#include "cli/request_options.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "abi/hook.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/output.h"
#include "cli/pasted.h"
#include "cli/target_words.h"
#include "event/branch_filter.h"
#include "type/errno.h"

#define MAX_PROBES_DEFAULT 1024

#define CHOICE(field) offsetof(struct request_choice, field)
#define REQUEST(field) CHOICE(request.field)

static struct error *parse_errno(const char *word, uint64_t *code)
{
	cleanup_free char *name = xstrdup(word + (*word == '-'));
	struct nearest nearest = { .wanted = name };
	cleanup_free char *question = NULL;

	for (char *letter = name; *letter; letter++)
		*letter = (char)toupper((unsigned char)*letter);
	*code = strspn(name, "0123456789") == strlen(name) ? strtoull(name, NULL, 10) : (uint64_t)errno_by_name(name);
	if (*code && *code <= MAX_ERRNO)
		return NULL;
	for (int known = 1; known <= MAX_ERRNO; known++)
		if (errno_name(known))
			nearest_offer(&nearest, errno_name(known));
	question = nearest_question(&nearest);
	return error_fix(error_usage("'%s' is not an errno", word), "%s",
			 question ?: "give a name such as EINVAL, or a number from 1 to 4095");
}

static struct error *parse_pid(const char *word, uint64_t *pid)
{
	struct error *error = parse_count(word, pid);

	return error ?: *pid < PID_LIMIT ? NULL : error_usage("%s is too large for a pid", word);
}

static struct error *parse_numbers(const char *list, struct error *(*parse)(const char *word, uint64_t *number),
				   struct arena *arena, u64_vec *numbers)
{
	cleanup_vec string_vec words = { 0 };
	struct error *error = parse_list(pasted_punctuation(list, arena), arena, &words);

	vec_each (word, &words)
		error = error ?: parse(*word, vec_push(numbers, 0));
	return error;
}

static struct error *apply_errors(void *field, const char *value, struct arena *arena)
{
	struct errno_filter *errors = field;

	errors->enabled = true;
	return value ? parse_numbers(value, parse_errno, arena, &errors->codes) : NULL;
}

static struct error *apply_pids(void *field, const char *value, struct arena *arena)
{
	return parse_numbers(value, parse_pid, arena, field);
}

static struct error *apply_slower_than(void *field, const char *value, struct arena *arena)
{
	uint64_t nanoseconds;
	struct error *error = parse_duration(value, &nanoseconds);

	if (!error)
		vec_push((string_vec *)field, arena_printf(arena, "$duration > %" PRIu64, nanoseconds));
	return error;
}

/* Without a value, as for --suppress-lbr, it is none. */
static struct error *apply_source(void *field, const char *value, struct arena *arena)
{
	static const enum branch_source sources[] = { SOURCE_AUTO, SOURCE_LBR, SOURCE_SOFT, SOURCE_NONE };
	int position;
	struct error *error = parse_choice("auto|lbr|soft|none", value ?: "none", &position);

	(void)arena;
	if (!error)
		*(enum branch_source *)field = sources[position];
	return error;
}

/* clang-format off */
const struct option_spec target_options[] = {
	{ "kfunc", 'k', OPTION_LIST, REQUEST(kernel_functions), "[MODULE:]GLOB", "kernel functions", apply_kernel_functions },
	{ "kfunc-all-kmods", 0, OPTION_FLAG, REQUEST(all_modules), NULL, "let -k search every module", NULL },
	{ "prog", 'p', OPTION_LIST, REQUEST(programs), "SEL[:FUNC]", "BPF programs: ID, n:NAME, t:TAG, p:PATH, pid:PID", NULL },
	{ "uprobe", 'u', OPTION_LIST, REQUEST(user_functions), "PATH:GLOB", "functions of a program or library, for -d", apply_user_functions },
	{ "syscall", 's', OPTION_LIST, REQUEST(syscalls), "GLOB", "system calls", apply_syscall_names },
	{ "tracepoint", 't', OPTION_LIST, REQUEST(tracepoints), "[GROUP:]GLOB", "tracepoints, with their fields", apply_tracepoints },
	{ "raw-tracepoint", 0, OPTION_LIST, REQUEST(raw_tracepoints), "GLOB", "tracepoints, with typed arguments", apply_raw_tracepoints },
	{ "lsm", 0, OPTION_LIST, REQUEST(lsm_hooks), "GLOB", "security hooks, with their verdict", apply_lsm_hooks },
	{ "xdp", 0, OPTION_LIST, REQUEST(xdp_interfaces), "IFACE", "packets at that interface's XDP hook", NULL },
	{ "tc", 0, OPTION_LIST, REQUEST(tc_interfaces), "IFACE[:ingress|egress]", "packets at its tc hooks", NULL },
	{ "load", 0, OPTION_LIST, REQUEST(objects), "OBJECT", "load and attach a BPF object for this run", NULL },
	{ "exclude", 0, OPTION_LIST, REQUEST(excluded), "GLOB", "leave these matches out", apply_target_names },
	{ "max-functions", 0, OPTION_COUNT, REQUEST(max_functions), "N", "the cap for -k and -u; default 512 to 4096", NULL },
	{ 0 },
};

const struct option_spec call_options[] = {
	{ "all-tasks", 'a', OPTION_FLAG, REQUEST(all_tasks), NULL, "every task while COMMAND runs", NULL },
	{ "filter-pid", 0, OPTION_LIST, REQUEST(pids), "PID", "that process or thread", apply_pids },
	{ "comm", 0, OPTION_LIST, REQUEST(comms), "GLOB", "tasks of that name", NULL },
	{ "cgroup", 0, OPTION_TEXT, REQUEST(cgroup), "PATH", "tasks in or under that cgroup", NULL },
	{ "errors", 0, OPTION_LIST, REQUEST(errors), "[=EINVAL,...]", "calls that return an errno", apply_errors },
	{ "filter", 0, OPTION_TEXTS, REQUEST(filters), "EXPR", "calls for which a C expression holds", NULL },
	{ "filter-arg", 0, OPTION_TEXTS, REQUEST(filters), "EXPR", NULL, NULL },
	{ "filter-pkt", 0, OPTION_TEXTS, REQUEST(packet_filters), "PCAP", "calls whose packet matches, as in tcpdump", NULL },
	{ "slower-than", 0, OPTION_DURATION, REQUEST(filters), "10ms", "slow calls", apply_slower_than },
	{ "duration", 0, OPTION_DURATION, REQUEST(duration_ns), "5s", "stop after that time", NULL },
	{ 0 },
};

const struct option_spec branch_options[] = {
	{ "branch-source", 0, OPTION_CUSTOM, REQUEST(source), "SOURCE", "auto, lbr, soft or none", apply_source },
	{ "suppress-lbr", 0, OPTION_CUSTOM, REQUEST(source), NULL, "the same as --branch-source none", apply_source },
	{ "branch-filter", 0, OPTION_LIST, CHOICE(branch_words), "WORD,...", "kinds to keep: cond, any_call, call_stack ...", NULL },
	{ "branch-exclude", 0, OPTION_LIST, CHOICE(excluded_branches), "WORD,...", "kinds to drop: jcc, rel_jmp, return ...", NULL },
	{ "why", 0, OPTION_FLAG, REQUEST(why), NULL, "name the condition that decided the result", NULL },
	{ "view", 0, OPTION_CHOICE, CHOICE(view), "branches|source|asm", "how to show a path", NULL },
	{ "depth", 0, OPTION_COUNT, REQUEST(depth), "N", "also probe callees, N levels down", NULL },
	{ "follow", 0, OPTION_LIST, REQUEST(followed), "GLOB", "also probe these callees", apply_target_names },
	{ "max-probes", 0, OPTION_COUNT, REQUEST(max_probes), "N", "the software engine's budget; default 1024", NULL },
	{ 0 },
};

const struct option_spec gather_options[] = {
	{ "mode", 'm', OPTION_CHOICE, REQUEST(mode), "exit|entry|both", "when to report a call; default exit", NULL },
	{ "limit-events", 0, OPTION_COUNT, REQUEST(event_limit), "N", "stop after N events", NULL },
	{ "output-arg", 0, OPTION_TEXTS, REQUEST(values), "EXPR", "add the value of a C expression", NULL },
	{ "output-pkt", 0, OPTION_FLAG, REQUEST(packet_summary), NULL, "add a summary of the packet", NULL },
	{ "output-stack", 0, OPTION_FLAG, REQUEST(stack), NULL, "add the kernel stack", NULL },
	{ "output-ustack", 0, OPTION_FLAG, REQUEST(user_stack), NULL, "add the user stack", NULL },
	{ "vmlinux", 0, OPTION_TEXT, CHOICE(vmlinux), "FILE", "the kernel's debug symbols", NULL },
	{ "source-dir", 0, OPTION_TEXTS, CHOICE(source_folders), "DIR", "where the source text is", NULL },
	{ "disasm", 'd', OPTION_FLAG, REQUEST(disassemble), NULL, "disassemble the targets and exit", NULL },
	{ "disasm-bytes", 'B', OPTION_SIZE, CHOICE(disasm_bytes), "N", "only N bytes of each; 0 guesses", NULL },
	{ "disasm-intel-syntax", 0, OPTION_FLAG, CHOICE(intel_syntax), NULL, "for -d and --view asm", NULL },
	{ "buffer-size", 0, OPTION_SIZE, REQUEST(buffer_size), "SIZE", "of the ring buffer", NULL },
	{ "dry-run", 0, OPTION_FLAG, CHOICE(dry_run), NULL, "print the plan and attach nothing", NULL },
	{ 0 },
};
/* clang-format on */

struct request_choice request_defaults(void)
{
	return (struct request_choice){ .request = { .source = SOURCE_AUTO, .max_probes = MAX_PROBES_DEFAULT } };
}

struct host request_host(const struct request_choice *choice, const struct log *log)
{
	return (struct host){
		.root = "",
		.log = log,
		.vmlinux = choice->vmlinux,
		.source_folders = &choice->source_folders,
		.wants_source_text =
			choice->request.disassemble || choice->request.why || choice->view != VIEW_BRANCHES,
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
		.findings = { .wants_instructions = choice->view != VIEW_BRANCHES, .wants_why = choice->request.why },
	};

	printer.style.view = choice->view;
	printer.style.intel_syntax = choice->intel_syntax;
	return printer;
}

static struct error *check_branch_options(const struct request_choice *choice)
{
	const struct request *request = &choice->request;
	const char *reader = request->why ? "--why" : choice->view != VIEW_BRANCHES ? "--view" : NULL;
	const char *callees = request->depth ? "--depth" : request->followed.count ? "--follow" : NULL;
	const char *excluder = choice->excluded_branches.count ? "--branch-exclude" : NULL;
	const char *user = reader ?: callees ?: choice->branch_words.count ? "--branch-filter" : excluder;

	if (user && request->source == SOURCE_NONE)
		return error_fix(error_usage("%s needs branches, which are switched off", user),
				 "drop --suppress-lbr or --branch-source none");
	if (reader && (request->branch_filter.kinds != BRANCH_ALL || request->branch_filter.call_stack))
		return error_fix(error_usage("%s needs every branch of a call", reader), "drop the branch filter");
	if (callees && request->source == SOURCE_LBR)
		return error_fix(
			error_usage("%s is for the software engine; the LBR records callees by itself", callees),
			"drop it, or use --branch-source soft");
	if (request->mode == MODE_ENTRY && (request->why || callees || request->source == SOURCE_SOFT))
		return error_fix(error_usage("%s needs the end of the call, which -m entry does not see",
					     request->why ? "--why" : callees ?: "--branch-source soft"),
				 "use -m exit or -m both");
	if (request->branch_filter.call_stack && request->source == SOURCE_SOFT)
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

	if (request->disassemble && request->command)
		return error_fix(error_usage("-d runs no command"), "drop the command, or drop -d to trace it");
	if (!request->disassemble && choice->disasm_bytes)
		return error_fix(error_usage("-B is for disassembly"), "add -d");
	return NULL;
}

static struct error *choose_branches(struct request_choice *choice)
{
	struct request *request = &choice->request, in_kernel = *request;
	struct branch_selection left;
	struct error *error = branch_filter_parse(&choice->branch_words, &request->branch_filter)
				      ?: branch_exclusion_parse(&choice->excluded_branches, &left);

	if (error)
		return error;
	in_kernel.user_functions.count = 0;
	if ((!left.kernel && request_has_targets(&in_kernel)) || (!left.user && request->user_functions.count))
		return error_fix(error_usage("--branch-exclude leaves no branch of the %s targets",
					     left.kernel ? "user" : "kernel"),
				 "drop the level, or use --branch-source none");
	return branch_filter_narrow(&request->branch_filter, left.filter);
}

struct error *request_finish(struct request_choice *choice, const struct invocation *invocation)
{
	struct request *request = &choice->request;
	struct error *error = choose_branches(choice);

	request->command = invocation->command;
	if (choice->dry_run && !request->max_functions)
		request->max_functions = UINT64_MAX;
	error = error_first(error, check_source_folders(choice)) ?: check_disasm_options(choice);
	if (error)
		return error;
	if (!request_has_targets(request) && !request->continuous)
		return error_fix(error_usage("there is no target to trace"),
				 "name one, such as -k vfs_open or -p name:my_program; see 'lbrtrace --help'");
	if (request->errors.enabled && request->mode == MODE_ENTRY)
		return error_fix(error_usage("--errors needs the result, which -m entry does not see"),
				 "use -m exit or -m both");
	return check_branch_options(choice);
}

void request_choice_free(struct request_choice *choice)
{
	request_free(&choice->request);
	vec_free(&choice->source_folders);
	vec_free(&choice->branch_words);
	vec_free(&choice->excluded_branches);
}
