#include "cli/request_options.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "abi/hook.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/output.h"
#include "event/branch_filter.h"
#include "host/net/namespaces.h"
#include "type/errno.h"

#define CHOICE(field) offsetof(struct request_choice, field)
#define REQUEST(field) CHOICE(request.field)
#define MAX_PROBES_DEFAULT 1024
#define TREE_DEPTH_DEFAULT 3

/* A target may have the prefix that bpftrace or libbpf gives its family. */
enum family {
	KERNEL = 1,
	USER = 2,
	TRACEPOINT = 4,
	RAW_TRACEPOINT = 8,
	LSM = 16,
	USDT = 32,
};

static const struct provider {
	enum family family;
	const char *flag, *prefixes;
} providers[] = {
	{ KERNEL, "-k", "kprobe|kretprobe|kfunc|kretfunc|fentry|fexit|k|kr|f|fr" },
	{ USER, "-u", "uprobe|uretprobe|u|ur" },
	{ TRACEPOINT, "-t", "tracepoint|tp|t" },
	{ RAW_TRACEPOINT, "--raw-tracepoint", "rawtracepoint|raw_tracepoint|raw_tp|tp_btf|rt" },
	{ LSM, "--lsm", "lsm" },
	{ USDT, "--usdt", "usdt" },
};

static const struct provider *provider_named(const char *word, size_t length)
{
	cleanup_free char *prefix = xstrndup(word, length);

	for (size_t i = 0; i < COUNT_OF(providers); i++)
		if (choice_position(providers[i].prefixes, prefix) >= 0)
			return &providers[i];
	return NULL;
}

/* If what follows a prefix is only a function, the prefix is the name of a program. */
static bool has_path(const char *word)
{
	const char *colon = strchr(word, ':');

	return colon && colon[1] != ':';
}

static struct error *drop_prefix(const char **word, unsigned int families)
{
	size_t length = strcspn(*word, families == USER ? ":" : ":/");
	const char *rest = *word + length + !!(*word)[length];
	const struct provider *provider = *rest && *rest != ':' ? provider_named(*word, length) : NULL;

	if (!provider || (families == USER && !has_path(rest)))
		return NULL;
	if (provider->family & families)
		*word = rest;
	/* A module or a group may have a name as short as bpftrace's abbreviations. */
	else if (length > 2)
		return error_fix(error_usage("'%s' is another kind of target", *word), "use %s '%s'", provider->flag,
				 rest);
	return NULL;
}

static struct error *add_words(string_vec *words, const char *list, struct arena *arena, unsigned int families)
{
	size_t first = words->count;
	struct error *error = parse_list(list, arena, words);

	for (size_t i = first; i < words->count && !error; i++)
		error = drop_prefix(&words->items[i], families);
	return error;
}

static struct error *apply_kernel_functions(void *field, const char *list, struct arena *arena)
{
	return add_words(field, list, arena, KERNEL);
}

static struct error *apply_user_functions(void *field, const char *list, struct arena *arena)
{
	return add_words(field, list, arena, USER);
}

static struct error *apply_usdt_probes(void *field, const char *list, struct arena *arena)
{
	string_vec *words = field;
	size_t first = words->count;
	struct error *error = parse_list(list, arena, words);

	for (size_t i = first; i < words->count; i++)
		if (glob_match("usdt:*:*:*", words->items[i]))
			words->items[i] += strlen("usdt:");
	return error;
}

static struct error *apply_syscall_names(void *field, const char *list, struct arena *arena)
{
	return add_words(field, list, arena, KERNEL | TRACEPOINT);
}

static struct error *apply_tracepoints(void *field, const char *list, struct arena *arena)
{
	return add_words(field, list, arena, TRACEPOINT);
}

static struct error *apply_raw_tracepoints(void *field, const char *list, struct arena *arena)
{
	return add_words(field, list, arena, TRACEPOINT | RAW_TRACEPOINT);
}

static struct error *apply_overhead(void *field, const char *text, struct arena *arena)
{
	char *rest;
	double percent = strtod(text, &rest);

	(void)arena;
	if (rest == text || (*rest && !text_equal(rest + strspn(rest, " "), "%")) || !(percent > 0 && percent < 1e6))
		return error_fix(error_usage("'%s' is not a percentage above 0", text),
				 "write it as 5 or 0.5%%; --suppress-lbr uses no probes at all");
	*(double *)field = percent / 100;
	return NULL;
}

static struct error *apply_lsm_hooks(void *field, const char *list, struct arena *arena)
{
	return add_words(field, list, arena, LSM);
}

struct error *apply_target_names(void *field, const char *list, struct arena *arena)
{
	return add_words(field, list, arena, ~0U);
}

static struct error *parse_errno(const char *word, uint64_t *code)
{
	cleanup_free char *name = xstrdup(word + (*word == '-'));
	struct nearest nearest = { .wanted = name };
	cleanup_vec string_vec names = { 0 };

	for (char *letter = name; *letter; letter++)
		*letter = (char)toupper((unsigned char)*letter);
	*code = strspn(name, "0123456789") == strlen(name) ? strtoull(name, NULL, 10) : (uint64_t)errno_by_name(name);
	if (*code && *code <= MAX_ERRNO)
		return NULL;
	errno_names(&names);
	vec_each (known, &names)
		nearest_offer(&nearest, *known);
	return error_suggest(error_usage("'%s' is not an errno", word), &nearest,
			     "give a name such as EINVAL, or a number from 1 to 4095");
}

static struct error *parse_pid(const char *word, uint64_t *pid)
{
	struct error *error = parse_count(word, pid);

	return error || *pid < PID_LIMIT ? error : error_usage("%s is too large for a pid", word);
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

static struct error *parse_percentile(const char *word, const struct request_choice *choice, uint32_t *percentile)
{
	char *end;
	double thousandths = strtod(word + 1, &end) * WHOLE_PERCENTILE / 100 + 0.5;

	if (!choice->finds_targets)
		return error_fix(error_usage("only 'lbrtrace why' takes a percentile such as %s", word),
				 "give a time; 'lbrtrace stat --hist duration' shows the percentiles");
	if (*end || !(thousandths >= 1 && thousandths < WHOLE_PERCENTILE))
		return error_fix(error_usage("'%s' is not a percentile", word),
				 "give one between p0 and p100, such as p99 or p99.9");
	*percentile = (uint32_t)thousandths;
	return NULL;
}

static struct error *apply_slower_than(void *field, const char *value, struct arena *arena)
{
	struct request_choice *choice = (void *)((char *)field - REQUEST(slow));
	struct slowness *slow = field;
	uint64_t nanoseconds = 0;
	struct error *error;

	slow->is_given = true;
	if (tolower((unsigned char)*value) == 'p')
		return parse_percentile(value, choice, &slow->percentile);
	error = parse_duration(value, &nanoseconds);
	slow->ns = MAX(slow->ns, nanoseconds);
	slow->percentile = 0;
	if (!choice->finds_targets)
		vec_push(&choice->request.capture.filters, arena_printf(arena, "$duration > %" PRIu64, nanoseconds));
	return error;
}

static struct error *apply_namespace(void *field, const char *value, struct arena *arena)
{
	(void)arena;
	return namespace_find(value, field);
}

static struct error *apply_duration(void *field, const char *value, struct arena *arena)
{
	struct request_choice *choice = (void *)((char *)field - REQUEST(duration_ns));

	(void)arena;
	choice->has_duration = true;
	return parse_duration(value, field);
}

/* Without a value, as for --suppress-lbr, it is none. */
struct error *apply_branch_source(void *field, const char *value, struct arena *arena)
{
	static const enum branch_source sources[] = { SOURCE_AUTO, SOURCE_LBR, SOURCE_SOFT, SOURCE_BREAKPOINTS,
						      SOURCE_NONE };
	int position;
	struct error *error = parse_choice(SOURCE_WORDS, value ?: "none", &position);

	(void)arena;
	if (!error)
		*(enum branch_source *)field = sources[position];
	return error;
}

/* clang-format off */
const struct option_spec target_options[] = {
	{ "kfunc", 'k', OPTION_LIST, REQUEST(targets.kernel_functions), "[MODULE:]FUNC", "kernel functions", apply_kernel_functions },
	{ "kfunc-all-kmods", 0, OPTION_FLAG, REQUEST(targets.all_modules), NULL, "let -k search every module", NULL },
	{ "syscall", 's', OPTION_LIST, REQUEST(targets.syscalls), "SYSCALL", "system calls", apply_syscall_names },
	{ "tracepoint", 't', OPTION_LIST, REQUEST(targets.tracepoints), "[GROUP:]EVENT", "tracepoints, with their fields", apply_tracepoints },
	{ "prog", 'p', OPTION_LIST, REQUEST(targets.programs), "SEL[:FUNC]", "BPF programs: ID, name:, tag:, pinned:, pid:", NULL },
	{ "uprobe", 'u', OPTION_LIST, REQUEST(targets.user_functions), "PATH:FUNC", "functions of a program or library", apply_user_functions },
	{ "usdt", 0, OPTION_LIST, REQUEST(targets.usdt_probes), "PATH:PROV:NAME", "USDT probes of a program or library", apply_usdt_probes },
	{ "raw-tracepoint", 0, OPTION_LIST, REQUEST(targets.raw_tracepoints), "EVENT", "tracepoints, with typed arguments", apply_raw_tracepoints },
	{ "lsm", 0, OPTION_LIST, REQUEST(targets.lsm_hooks), "HOOK", "security hooks, with their verdict", apply_lsm_hooks },
	{ "xdp", 0, OPTION_LIST, REQUEST(targets.xdp_interfaces), "IFACE", "packets at that interface's XDP hook", NULL },
	{ "tc", 0, OPTION_LIST, REQUEST(targets.tc_interfaces), "IFACE[:ingress|egress]", "packets at that interface's tc hooks", NULL },
	{ "load", 0, OPTION_LIST, REQUEST(targets.objects), "OBJECT", "load and attach a BPF object for this run", NULL },
	{ "exclude", 0, OPTION_LIST, REQUEST(targets.excluded), "FUNC", "leave these matches out, of any kind", apply_target_names },
	{ "max-functions", 0, OPTION_COUNT, REQUEST(max_functions), "N", "the cap for -k and -u; default 512 to 4096", NULL },
	{ 0 },
};

const struct option_spec call_options[] = {
	{ "all-tasks", 'a', OPTION_FLAG, REQUEST(tasks.all_tasks), NULL, "every task while COMMAND runs", NULL },
	{ "filter-pid", 0, OPTION_LIST, REQUEST(tasks.pids), "PID", "that process or thread", apply_pids },
	{ "comm", 0, OPTION_LIST, REQUEST(tasks.comms), "COMM", "tasks of that name", NULL },
	{ "cgroup", 0, OPTION_TEXT, REQUEST(tasks.cgroup), "CGROUP", "tasks in or under that cgroup", NULL },
	{ "errors", 0, OPTION_LIST, REQUEST(capture.errors), "[=ERRNO,...]", "calls that return an errno", apply_errors },
	{ "filter", 0, OPTION_TEXTS, REQUEST(capture.filters), "EXPR", "calls for which a C expression holds", NULL },
	{ "filter-arg", 0, OPTION_TEXTS, REQUEST(capture.filters), "EXPR", "the same as --filter", NULL },
	{ "filter-pkt", 0, OPTION_TEXTS, REQUEST(capture.packet_filters), "PCAP", "calls whose packet matches, as in tcpdump", NULL },
	{ "filter-netns", 0, OPTION_CUSTOM, REQUEST(capture.netns), "NETNS", "calls whose packet is in that namespace", apply_namespace },
	{ "slower-than", 0, OPTION_DURATION, REQUEST(slow), "10ms", "calls that take longer", apply_slower_than },
	{ "duration", 0, OPTION_DURATION, REQUEST(duration_ns), "5s", "stop after that time; 0s is for ever", apply_duration },
	{ 0 },
};

const struct option_spec limit_options[] = {
	{ "limit-events", 0, OPTION_COUNT, REQUEST(event_limit), "N", "stop after N events", NULL },
	{ 0 },
};

const struct option_spec branch_options[] = {
	{ "why", 0, OPTION_FLAG, REQUEST(paths.why), NULL, "name the condition that decided the result", NULL },
	{ "view", 0, OPTION_CHOICE, CHOICE(view), "branches|source|asm", "how to show a path", NULL },
	{ "branch-source", 0, OPTION_CUSTOM, REQUEST(paths.source), SOURCE_WORDS, "default auto: the first of those that works", apply_branch_source },
	{ "suppress-lbr", 0, OPTION_CUSTOM, REQUEST(paths.source), NULL, "the same as --branch-source none", apply_branch_source },
	{ "branch-filter", 0, OPTION_LIST, CHOICE(branch_words), "KIND,...", "kinds to keep: cond, any_call, call_stack ...", NULL },
	{ "branch-exclude", 0, OPTION_LIST, CHOICE(excluded_branches), "WORD,...", "kinds to drop: jcc, rel_jmp, return ...", NULL },
	{ "depth", 0, OPTION_COUNT, REQUEST(paths.depth), "N", "also probe callees, N levels down", NULL },
	{ "follow", 0, OPTION_LIST, REQUEST(paths.followed), "FUNC", "also probe these callees", apply_target_names },
	{ "max-probes", 0, OPTION_COUNT, REQUEST(paths.max_probes), "N", "the software engine's budget; default 1024", NULL },
	{ "max-overhead", 0, OPTION_CUSTOM, REQUEST(paths.max_overhead), "PERCENT", "what probes may cost other tasks; default 5", apply_overhead },
	{ 0 },
};

const struct option_spec gather_options[] = {
	{ "mode", 'm', OPTION_CHOICE, REQUEST(capture.mode), "exit|entry|both", "when to report a call; default exit", NULL },
	{ "output-arg", 0, OPTION_TEXTS, REQUEST(capture.values), "EXPR", "add the value of a C expression", NULL },
	{ "output-pkt", 0, OPTION_FLAG, REQUEST(capture.packet_summary), NULL, "add a summary of the packet", NULL },
	{ "output-stack", 0, OPTION_FLAG, REQUEST(capture.stack), NULL, "add the kernel stack", NULL },
	{ "output-ustack", 0, OPTION_FLAG, REQUEST(capture.user_stack), NULL, "add the user stack", NULL },
	{ "vmlinux", 0, OPTION_TEXT, CHOICE(vmlinux), "FILE", "the kernel's debug symbols", NULL },
	{ "source-dir", 0, OPTION_TEXTS, CHOICE(source_folders), "DIR", "where the source text is", NULL },
	{ "disasm-intel-syntax", 0, OPTION_FLAG, CHOICE(intel_syntax), NULL, "Intel's syntax instead of AT&T's", NULL },
	{ "buffer-size", 0, OPTION_SIZE, REQUEST(buffer_size), "SIZE", "the size of the ring buffer", NULL },
	{ "dry-run", 0, OPTION_FLAG, CHOICE(dry_run), NULL, "print the plan and attach nothing", NULL },
	{ 0 },
};

const struct option_spec tree_options[] = {
	{ "tree", 0, OPTION_FLAG, CHOICE(wants_tree), NULL, "add callees, 3 levels or --depth down", NULL },
	{ "track-pkt", 0, OPTION_FLAG, REQUEST(capture.tracks_packets), NULL, "a packet goes on matching after NAT", NULL },
	{ 0 },
};
/* clang-format on */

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
		.shows_paths = choice->has_view || choice->view != VIEW_BRANCHES,
	};

	printer.style.view = choice->view;
	printer.style.intel_syntax = choice->intel_syntax;
	return printer;
}

/* These three name an option of their kind that was given, or give NULL. */
static const char *path_reader(const struct request_choice *choice)
{
	if (choice->request.paths.why)
		return "--why";
	return choice->view != VIEW_BRANCHES ? "--view" : NULL;
}

static const char *callee_option(const struct request *request)
{
	if (request->tree_depth && request->paths.source == SOURCE_NONE)
		return NULL;
	if (request->paths.depth)
		return "--depth";
	return request->paths.followed.count ? "--follow" : NULL;
}

static const char *branch_list_option(const struct request_choice *choice)
{
	if (choice->branch_words.count)
		return "--branch-filter";
	return choice->excluded_branches.count ? "--branch-exclude" : NULL;
}

static struct error *check_branch_options(const struct request_choice *choice)
{
	const struct request *request = &choice->request;
	const char *reader = path_reader(choice), *callees = callee_option(request);
	const char *user = reader ?: callees ?: branch_list_option(choice);

	if (user && request->paths.source == SOURCE_NONE)
		return error_fix(error_usage("%s needs branches, which are switched off", user),
				 "drop --suppress-lbr or --branch-source none");
	if (reader && (request->paths.branch_filter.kinds != BRANCH_ALL || request->paths.branch_filter.call_stack))
		return error_fix(error_usage("%s needs every branch of a call", reader), "drop the branch filter");
	if (callees && request->paths.source == SOURCE_LBR)
		return error_fix(
			error_usage("%s is for the software engine; the LBR records callees by itself", callees),
			"drop it, or use --branch-source soft");
	if (callees && request->paths.source == SOURCE_BREAKPOINTS)
		return error_fix(
			error_usage("%s is for the software engine; breakpoints are too few for callees", callees),
			"drop it, or name the callee as a target");
	if (request->capture.mode == MODE_ENTRY && request->paths.source == SOURCE_BREAKPOINTS)
		return error_fix(
			error_usage(
				"--branch-source breakpoints needs the end of the call, which -m entry does not see"),
			"use -m exit or -m both");
	if (request->capture.mode == MODE_ENTRY &&
	    (request->paths.why || callees || request->paths.source == SOURCE_SOFT))
		return error_fix(error_usage("%s needs the end of the call, which -m entry does not see",
					     request->paths.why ? "--why" : callees ?: "--branch-source soft"),
				 "use -m exit or -m both");
	if (request->paths.branch_filter.call_stack && source_logs_hits(request->paths.source))
		return error_fix(error_usage("call_stack is a mode of the LBR"), "use --output-stack instead");
	return NULL;
}

/* Probes on branches would swell the times, so a tree has a path only if one is asked for. */
static struct error *choose_tree(struct request_choice *choice)
{
	struct request *request = &choice->request;

	if (!choice->wants_tree)
		return NULL;
	if (request->capture.mode == MODE_ENTRY)
		return error_fix(error_usage("--tree needs the end of the call, which -m entry does not see"),
				 "use -m exit or -m both");
	if (request->paths.source == SOURCE_LBR || request->paths.branch_filter.call_stack)
		return error_fix(error_usage("the hooks of --tree would fill the LBR"),
				 "use --branch-source soft, or drop --tree");
	request->tree_depth = MIN(request->paths.depth ?: TREE_DEPTH_DEFAULT, FRAME_DEPTH_MAX);
	if (request->paths.source == SOURCE_AUTO && !path_reader(choice) && !branch_list_option(choice))
		request->paths.source = SOURCE_NONE;
	return NULL;
}

static struct error *check_source_folders(const struct request_choice *choice)
{
	struct stat status;

	vec_each (folder, &choice->source_folders) {
		bool exists = !stat(*folder, &status);

		if (!exists || !S_ISDIR(status.st_mode))
			return error_fix(error_os(exists ? ENOTDIR : errno, "--source-dir %s", *folder),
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
	request->paths.ends_at_entries = request->capture.mode == MODE_ENTRY;
	request->paths.needs_raw_lbr = branch_list_option(choice) || request->capture.mode != MODE_EXIT ||
				       request->targets.tracepoints.count || request->targets.raw_tracepoints.count;
	in_kernel.targets.user_functions.count = in_kernel.targets.usdt_probes.count = 0;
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
	if (!target_words_name_any(&request->targets) && !request->paths.continuous && !choice->finds_targets)
		return error_fix(error_usage("there is no target to trace"),
				 "name one, such as -k vfs_open or -p name:my_program; see 'lbrtrace --help'");
	if (request->capture.errors.enabled && request->capture.mode == MODE_ENTRY)
		return error_fix(error_usage("--errors needs the result, which -m entry does not see"),
				 "use -m exit or -m both");
	if (request->capture.tracks_packets && !capture_filters_packets(&request->capture))
		return error_fix(error_usage("--track-pkt follows the packets that a filter has matched"),
				 "add one, such as --filter-pkt 'tcp port 80'");
	request->capture.packet_summary |= request->capture.tracks_packets;
	error = choose_tree(choice) ?: check_branch_options(choice);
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
