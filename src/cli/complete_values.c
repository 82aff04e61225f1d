/* The names that each kind of value may take on this machine. */
#include "base/file.h"
#include "base/text.h"
#include "cli/options.h"
#include "event/branch_filter.h"
#include "host/bpf/programs.h"
#include "host/net/interfaces.h"
#include "host/user/processes.h"
#include "match/known_names.h"
#include "type/errno.h"

struct search {
	struct completion *completion;
	struct host host;
	bool all_modules;
	struct known_names found; /* offered at the end */
};

static void kernel_function(struct search *search)
{
	const char *module = completion_pass(search->completion, ':');
	const char *unnamed = search->all_modules ? "*" : "vmlinux";

	known_kernel_functions(&search->found, module ?: unnamed, search->completion->rest);
	if (!module)
		known_modules(&search->found);
}

static void any_kernel_function(struct search *search)
{
	const char *module = completion_pass(search->completion, ':');

	known_kernel_functions(&search->found, module ?: "*", search->completion->rest);
}

static void user_function(struct search *search)
{
	struct completion *completion = search->completion;
	const char *path = completion_pass(completion, ':'), *home = getenv("HOME");

	if (!path)
		completion->kind = COMPLETE_FILES;
	else if (home && starts_with(path, "~/"))
		known_user_functions(&search->found, arena_printf(&completion->arena, "%s%s", home, path + 1));
	else
		known_user_functions(&search->found, path);
}

static void system_call(struct search *search)
{
	known_syscalls(&search->found);
}

static void tracepoint(struct search *search)
{
	const char *group = completion_pass(search->completion, ':');

	if (!group)
		known_tracepoint_groups(&search->found);
	/* Where there are groups, they are a better start than thousands of names. */
	if (group || *search->completion->rest || !search->found.names.count)
		known_tracepoints(&search->found, group);
}

static void raw_tracepoint(struct search *search)
{
	known_raw_tracepoints(&search->found);
}

static void lsm_hook(struct search *search)
{
	known_lsm_hooks(&search->found);
}

static void offer_tasks(struct search *search, bool by_name)
{
	cleanup_vec u64_vec pids = { 0 };

	processes_list(&search->host, &pids);
	vec_each (pid, &pids) {
		cleanup_free char *path = process_file(&search->host, (pid_t)*pid, "comm");
		cleanup_buffer struct buffer comm = { 0 };

		error_free(path ? file_read(path, &comm) : NULL);
		if (!comm.size)
			continue;
		comm.size--;
		if (by_name)
			offer(search->completion, buffer_text(&comm), NULL);
		else
			offer(search->completion, arena_printf(&search->completion->arena, "%d", (pid_t)*pid),
			      buffer_text(&comm));
	}
}

static void process(struct search *search)
{
	offer_tasks(search, false);
}

static void task_name(struct search *search)
{
	offer_tasks(search, true);
}

static void offer_programs(struct search *search, char key)
{
	struct completion *completion = search->completion;
	cleanup_vec program_vec programs = { 0 };

	error_free(programs_list(&search->host, &programs));
	vec_each (each, &programs) {
		const struct program *program = *each;

		if (key == 'n')
			offer(completion, program->name, NULL);
		else
			offer(completion,
			      key == 't' ? program->tag : arena_printf(&completion->arena, "%u", program->id),
			      program->name);
	}
}

static void offer_subprograms(struct search *search, const char *selector)
{
	cleanup_free char *all = xasprintf("%s:*", selector);
	cleanup_vec program_function_vec functions = { 0 };

	error_free(programs_select(&search->host, all, &functions));
	vec_each (function, &functions)
		offer(search->completion, (*function)->symbol.name, NULL);
}

static void bpf_program(struct search *search)
{
	const char *before = completion_pass(search->completion, ':');

	if (!before) {
		offer_choices(search->completion, "id:|name:|tag:|pinned:|pid:");
		offer_programs(search, 'i');
	} else if (choice_position("id|i|name|n|tag|t", before) >= 0) {
		offer_programs(search, *before);
	} else if (choice_position("pinned|p", before) >= 0) {
		search->completion->kind = COMPLETE_FILES;
	} else if (text_equal(before, "pid")) {
		process(search);
	} else {
		offer_subprograms(search, before);
	}
}

static void interface(struct search *search)
{
	cleanup_vec interface_vec interfaces = { 0 };

	error_free(interfaces_select("*", &interfaces));
	vec_each (each, &interfaces)
		offer(search->completion, each->name, NULL);
}

static void tc_hook(struct search *search)
{
	if (completion_pass(search->completion, ':'))
		offer_choices(search->completion, "ingress|egress");
	else
		interface(search);
}

static void error_number(struct search *search)
{
	errno_names(&search->found.names);
}

static void kept_branch(struct search *search)
{
	branch_filter_vocabulary(&search->found.names);
}

static void dropped_branch(struct search *search)
{
	branch_exclusion_vocabulary(&search->found.names);
}

static void file(struct search *search)
{
	search->completion->kind = COMPLETE_FILES;
}

static void folder(struct search *search)
{
	search->completion->kind = COMPLETE_FOLDERS;
}

static const struct {
	const char *value;
	void (*find)(struct search *search);
} finders[] = {
	{ "[MODULE:]FUNC", kernel_function },
	{ "FUNC", any_kernel_function },
	{ "PATH:FUNC", user_function },
	{ "SEL[:FUNC]", bpf_program },
	{ "SYSCALL", system_call },
	{ "[GROUP:]EVENT", tracepoint },
	{ "EVENT", raw_tracepoint },
	{ "HOOK", lsm_hook },
	{ "IFACE", interface },
	{ "IFACE[:ingress|egress]", tc_hook },
	{ "PID", process },
	{ "COMM", task_name },
	{ "[=ERRNO,...]", error_number },
	{ "KIND,...", kept_branch },
	{ "WORD,...", dropped_branch },
	{ "FILE", file },
	{ "OBJECT", file },
	{ "DIR", folder },
	{ "CGROUP", folder },
};

void complete_value(struct completion *completion, const char *value, bool all_modules)
{
	struct search search = { .completion = completion, .host.root = "", .all_modules = all_modules };
	size_t i = 0;

	search.found = (struct known_names){ .host = &search.host, .arena = &completion->arena };
	while (i < COUNT_OF(finders) && !text_equal(finders[i].value, value))
		i++;
	if (i < COUNT_OF(finders))
		finders[i].find(&search);
	else if (strchr(value, '|'))
		offer_choices(completion, value);
	offer_all(completion, &search.found.names);
	vec_free(&search.found.names);
	host_close(&search.host);
}
