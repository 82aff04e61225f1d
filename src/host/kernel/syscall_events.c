#include "host/kernel/syscall_events.h"

#include <errno.h>
#include <sched.h>

#include "base/file.h"
#include "host/features.h"
#include "host/kernel/tracefs.h"
#include "host/perf_events.h"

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

	if (error)
		return error;
	return read_id(tracefs, "sys_enter", "id", sizeof(uint64_t), &events->entry_id)
		       ?: read_id(tracefs, "sys_exit", "ret", SYSCALL_RECORD_RESULT, &events->exit_id);
}
