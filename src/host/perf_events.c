#include "host/perf_events.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "host/settings.h"

int perf_open(struct perf_event_attr *event, pid_t task, int cpu)
{
	event->size = sizeof(*event);
	return (int)syscall(SYS_perf_event_open, event, task, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

bool pmu_type(const struct host *host, const char *name, uint32_t *type)
{
	cleanup_free char *path = xasprintf(PMU_FOLDER "%s/type", name);
	int64_t number;

	if (!host_number(host, path, &number))
		return false;
	*type = number;
	return true;
}
