#include "host/kernel/debug_registers.h"

#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "arch/arch.h"
#include "host/cpus.h"
#include "host/kernel/symbols.h"

static struct perf_event_attr breakpoint_at(struct breakpoint_owner owner, uint64_t address, bool is_on)
{
	return (struct perf_event_attr){
		.type = PERF_TYPE_BREAKPOINT,
		.size = sizeof(struct perf_event_attr),
		.sample_period = 1,
		.disabled = !is_on,
		.inherit = owner.cpu < 0,
		.pinned = true,
		.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED,
		.bp_type = HW_BREAKPOINT_X,
		.bp_addr = address,
		.bp_len = arch.breakpoint_length,
	};
}

int breakpoint_open(struct breakpoint_owner owner, uint64_t address)
{
	struct perf_event_attr event = breakpoint_at(owner, address, false);
	int fd = perf_open(&event, owner.cpu < 0 ? owner.task : -1, owner.cpu);

	return fd < 0 ? -errno : fd;
}

int breakpoint_move(int event, struct breakpoint_owner owner, uint64_t address, bool is_on)
{
	struct perf_event_attr moved = breakpoint_at(owner, address, is_on);

	return ioctl(event, PERF_EVENT_IOC_MODIFY_ATTRIBUTES, &moved) ? -errno : 0;
}

struct event_count {
	uint64_t hits, enabled_ns;
};

static struct event_count read_count(int event)
{
	struct event_count count = { 0 };

	return read(event, &count, sizeof(count)) == sizeof(count) ? count : (struct event_count){ 0 };
}

bool breakpoint_is_alive(int event)
{
	uint64_t before = read_count(event).enabled_ns;

	return read_count(event).enabled_ns != before;
}

struct error *breakpoint_error(int code)
{
	if (code == -ENOSPC)
		return error_fix(error_new("others hold the CPU's debug registers"),
				 "end the watchpoints of a debugger, a 'perf -e mem:...' or another lbrtrace");
	if (code == -EPERM || code == -EACCES)
		return error_fix(error_new("breakpoints in the kernel need CAP_SYS_ADMIN"), "run lbrtrace with sudo");
	return error_os(-code, "the kernel refuses a hardware breakpoint");
}

struct error *breakpoints_prove(struct host *host)
{
	const struct breakpoint_owner self = { -1, 0 };
	cleanup_free char *name = xasprintf("%sgetppid", arch.syscalls.by_abi[ABI_64].prefix);
	struct error *error = kernel_addresses_require(host);
	uint64_t address = kernel_symbol_address(host, NULL, name);
	cleanup_close int event = error ? -1 : breakpoint_open(self, address);
	int status = event < 0 ? event : breakpoint_move(event, self, address, true);

	if (error || status)
		return error ?: breakpoint_error(status);
	syscall(SYS_getppid);
	if (!read_count(event).hits)
		return error_fix(error_new("a hardware breakpoint was accepted, but did not fire"),
				 "use a machine whose hypervisor passes the debug registers on");
	return NULL;
}
