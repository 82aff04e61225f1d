/*
 * The system calls of this machine. The table keeps the names of calls and parameters the same on every kernel, and has
 * the numbers of other kinds of task. The running kernel adds the calls that are newer, and corrects those to which it
 * gives another number of parameters.
 */
#include "base/text.h"
#include "host/kernel/syscalls.h"
#include "match/syscalls.h"

/* From here on, a new call gets one number for all kinds of task. */
#define FIRST_COMMON_NUMBER 424

static size_t count_parameters(const char *parameters)
{
	size_t count = *parameters != '\0';

	while ((parameters = strchr(parameters, ',')) && *++parameters)
		count++;
	return count;
}

static struct error *learn(struct host *host, const struct syscall_metadata *metadata, struct arena *arena,
			   struct syscall *call)
{
	const char *name = NULL;
	struct error *error;

	if (call->parameters && count_parameters(call->parameters) == metadata->parameter_count)
		return NULL;
	error = syscall_metadata_describe(host, metadata, arena, &name, &call->parameters);
	if (error)
		return error;
	if (call->name) {
		call->function = name;
		return NULL;
	}
	call->name = name;
	call->number = (int16_t)metadata->number;
	call->number32 = call->number_ilp32 = (int16_t)(call->number >= FIRST_COMMON_NUMBER ? call->number : -1);
	return NULL;
}

struct syscall_list syscall_list_make(struct host *host, struct arena *arena)
{
	struct syscall *calls = arena_alloc(arena, SYSCALL_NUMBERS * sizeof(*calls));
	cleanup_vec syscall_metadata_vec implemented = { 0 };
	struct error *error = syscall_metadata_list(host, &implemented);
	struct syscall_list list = { .items = calls };

	memset(calls, 0, SYSCALL_NUMBERS * sizeof(*calls));
	for (size_t i = 0; i < *arch.syscalls.count; i++)
		calls[arch.syscalls.table[i].number] = arch.syscalls.table[i];
	vec_each (metadata, &implemented)
		if (metadata->number < SYSCALL_NUMBERS)
			error = error_first(error, learn(host, metadata, arena, &calls[metadata->number]));
	for (size_t number = 0; number < SYSCALL_NUMBERS; number++)
		if (calls[number].name)
			calls[list.count++] = calls[number];
	if (error)
		list.doubt =
			error_to_text(error_wrap(error, "the kernel cannot be asked for newer system calls"), arena);
	return list;
}
