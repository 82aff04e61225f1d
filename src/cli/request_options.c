#include "cli/request_options.h"

#include <ctype.h>
#include <inttypes.h>

#include "abi/hook.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/options.h"
#include "cli/target_words.h"
#include "type/errno.h"

#define SOURCE_WORDS "auto|lbr|soft|none"
#define CHOICE(field) offsetof(struct request_choice, field)
#define REQUEST(field) CHOICE(request.field)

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

static struct error *apply_duration(void *field, const char *value, struct arena *arena)
{
	struct request_choice *choice = (void *)((char *)field - REQUEST(duration_ns));

	(void)arena;
	choice->has_duration = true;
	return parse_duration(value, field);
}

/* Without a value, as for --suppress-lbr, it is none. */
static struct error *apply_source(void *field, const char *value, struct arena *arena)
{
	static const enum branch_source sources[] = { SOURCE_AUTO, SOURCE_LBR, SOURCE_SOFT, SOURCE_NONE };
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
	{ "slower-than", 0, OPTION_DURATION, REQUEST(capture.filters), "10ms", "calls that take longer", apply_slower_than },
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
	{ "branch-source", 0, OPTION_CUSTOM, REQUEST(paths.source), SOURCE_WORDS, "default auto: the first of those that works", apply_source },
	{ "suppress-lbr", 0, OPTION_CUSTOM, REQUEST(paths.source), NULL, "the same as --branch-source none", apply_source },
	{ "branch-filter", 0, OPTION_LIST, CHOICE(branch_words), "KIND,...", "kinds to keep: cond, any_call, call_stack ...", NULL },
	{ "branch-exclude", 0, OPTION_LIST, CHOICE(excluded_branches), "WORD,...", "kinds to drop: jcc, rel_jmp, return ...", NULL },
	{ "depth", 0, OPTION_COUNT, REQUEST(paths.depth), "N", "also probe callees, N levels down", NULL },
	{ "follow", 0, OPTION_LIST, REQUEST(paths.followed), "FUNC", "also probe these callees", apply_target_names },
	{ "max-probes", 0, OPTION_COUNT, REQUEST(paths.max_probes), "N", "the software engine's budget; default 1024", NULL },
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
/* clang-format on */
