#include "host/kernel/syscalls.h"

#include <errno.h>
#include <sched.h>

#include "base/buffer.h"
#include "base/file.h"
#include "base/text.h"
#include "host/cpus.h"
#include "host/features.h"
#include "host/kernel/memory.h"
#include "host/kernel/mounts.h"
#include "host/kernel/symbols.h"
#include "host/kernel/types.h"

#define PARAMETERS_MAX 6
#define TEXT_MAX 64
#define NAME_PREFIX "sys_"

/* Of the kernel's struct syscall_metadata. Its members have changed their sizes, and the count has become a bit field.
 */
struct layout {
	struct member name, count, types, parameter_names;
	size_t size, numbers;
};

static bool find_layout(struct host *host, struct layout *layout)
{
	const struct type *type = kernel_type(host, "struct syscall_metadata");
	const struct type *instance = kernel_type(host, "struct trace_array");
	struct member files;

	if (!type || !instance || !type_find_member(instance, "enter_syscall_files", &files) ||
	    !type_find_member(type, "name", &layout->name) || !type_find_member(type, "nb_args", &layout->count) ||
	    !type_find_member(type, "types", &layout->types) ||
	    !type_find_member(type, "args", &layout->parameter_names))
		return false;
	/* That array is the only trace of NR_syscalls in BTF. */
	layout->numbers = files.type->size / sizeof(uint64_t);
	layout->size = MAX(MAX(layout->name.bit_offset, layout->count.bit_offset),
			   MAX(layout->types.bit_offset, layout->parameter_names.bit_offset)) /
			       8 +
		       sizeof(uint64_t);
	return layout->numbers;
}

static uint64_t member_value(const uint8_t *bytes, const struct member *member)
{
	size_t bits = member->bit_size ?: 8 * member->type->size;
	uint64_t word;

	memcpy(&word, bytes + member->bit_offset / 8, sizeof(word));
	word >>= member->bit_offset % 8;
	return bits < 64 ? word & ((1ULL << bits) - 1) : word;
}

static struct error *read_calls(struct host *host, const struct layout *layout, uint64_t array,
				syscall_metadata_vec *calls)
{
	cleanup_free uint64_t *addresses = xcalloc(layout->numbers, sizeof(*addresses));
	cleanup_free uint8_t *bytes = xcalloc(layout->numbers, layout->size);
	cleanup_free bool *readable = xcalloc(layout->numbers, sizeof(*readable));
	struct error *error = kernel_read(host, array, addresses, layout->numbers * sizeof(*addresses));

	if (!error)
		error = kernel_read_many(host, addresses, layout->numbers, layout->size, bytes, readable);
	for (size_t number = 0; !error && number < layout->numbers; number++) {
		const uint8_t *call = bytes + number * layout->size;

		if (readable[number])
			vec_push(calls,
				 { (int)number, member_value(call, &layout->count), member_value(call, &layout->name),
				   member_value(call, &layout->types), member_value(call, &layout->parameter_names) });
	}
	return error;
}

struct error *syscall_metadata_list(struct host *host, syscall_metadata_vec *calls)
{
	static const char *const variable = "syscalls_metadata";
	uint64_t address = 0, array = 0;
	struct layout layout;

	if (!find_layout(host, &layout))
		return error_new("its BTF has no struct syscall_metadata (CONFIG_FTRACE_SYSCALLS)");
	if (!kernel_look_up(&variable, 1, &address) || !address)
		return error_new("it does not give the address of %s (CONFIG_KALLSYMS_ALL, kptr_restrict)", variable);
	return kernel_read(host, address, &array, sizeof(array)) ?: read_calls(host, &layout, array, calls);
}

static struct error *read_text(struct host *host, uint64_t address, char *text)
{
	struct error *error = kernel_read(host, address, text, TEXT_MAX);

	if (!error && (!*text || !memchr(text, '\0', TEXT_MAX)))
		return error_new("a name in its metadata is empty or too long");
	return error;
}

static struct error *put_parameter(struct host *host, uint64_t type_address, uint64_t name_address, struct buffer *out)
{
	char type[TEXT_MAX], name[TEXT_MAX];
	struct error *error = read_text(host, type_address, type) ?: read_text(host, name_address, name);

	/* An underscore only sets a user's pointer apart from the kernel's copy. */
	if (!error)
		put_format(out, "%s%s%s%s", out->size ? ", " : "", type, ends_with(type, "*") ? "" : " ",
			   name + (*name == '_'));
	return error;
}

struct error *syscall_metadata_describe(struct host *host, const struct syscall_metadata *call, struct arena *arena,
					const char **name, const char **parameters)
{
	uint64_t types[PARAMETERS_MAX] = { 0 }, names[PARAMETERS_MAX] = { 0 };
	size_t size = call->parameter_count * sizeof(uint64_t);
	cleanup_buffer struct buffer declarations = { 0 };
	char text[TEXT_MAX];
	struct error *error;

	if (call->parameter_count > PARAMETERS_MAX)
		return error_new("its metadata gives a call %zu parameters", call->parameter_count);
	error = read_text(host, call->name, text);
	if (!error)
		error = kernel_read(host, call->types, types, size);
	if (!error)
		error = kernel_read(host, call->parameter_names, names, size);
	for (size_t i = 0; !error && i < call->parameter_count; i++)
		error = put_parameter(host, types[i], names[i], &declarations);
	if (error)
		return error;
	*name = arena_strdup(arena, text + (starts_with(text, NAME_PREFIX) ? strlen(NAME_PREFIX) : 0));
	*parameters = declarations.size ? arena_strdup(arena, buffer_text(&declarations)) : "";
	return NULL;
}

static struct error *read_id(int tracefs, const char *name, const char *field, uint32_t offset, uint32_t *id)
{
	cleanup_free char *path = xasprintf("events/raw_syscalls/%s/format", name);
	cleanup_free char *place = xasprintf(" %s;\toffset:%u;", field, offset);
	cleanup_buffer struct buffer format = { 0 };
	struct error *error = file_read_at(tracefs, path, &format);
	const char *line;

	if (error)
		return error;
	line = strstr(buffer_text(&format), "\nID: ");
	if (!line || !strstr(buffer_text(&format), place))
		return error_new("the record of %s has an unknown layout", name);
	*id = strtoul(line + strlen("\nID: "), NULL, 10);
	return NULL;
}

/* The kernel checks privileges before it looks for the event, and closing a real one takes a grace period. */
static struct error *check_access(struct host *host)
{
	struct perf_event_attr event = { .type = PERF_TYPE_TRACEPOINT, .config = UINT32_MAX, .disabled = true };
	cleanup_close int fd = perf_open(&event, -1, sched_getcpu());

	if (fd >= 0 || (errno != EACCES && errno != EPERM && errno != ENOSYS))
		return NULL;
	return explain_denial(host, error_os(errno, "the kernel refuses perf events"));
}

struct error *syscall_events_find(struct host *host, struct syscall_events *events)
{
	cleanup_close int tracefs = -1;
	struct error *error = check_access(host) ?: tracefs_open(host, &tracefs);

	if (!error)
		error = read_id(tracefs, "sys_enter", "id", sizeof(uint64_t), &events->entry_id);
	return error ?: read_id(tracefs, "sys_exit", "ret", SYSCALL_RECORD_RESULT, &events->exit_id);
}
