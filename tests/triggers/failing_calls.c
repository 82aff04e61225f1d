/*
 * System calls that each fail at a known check. Each runs under a task name of its own, by which
 * tests/guest/test_why.py knows it. None sleeps or faults, so a stepped run takes the same branches as any other.
 */
#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define PAGE 4096L
#define FILE_LIMIT 40
#define CLOSED (FILE_LIMIT - 2)
#define UNKNOWN_FLAG 0x40000000

#define FAILS(name, error, call, ...) fails(name, error, SYS_##call, (const long[6]){ __VA_ARGS__ })

static void fails(const char *name, int error, long number, const long arguments[6])
{
	char task[16];
	long result;
	int got;

	snprintf(task, sizeof(task), "step-%s", name);
	prctl(PR_SET_NAME, task);
	result = syscall(number, arguments[0], arguments[1], arguments[2], arguments[3], arguments[4], arguments[5]);
	got = errno;
	prctl(PR_SET_NAME, "failing_calls");
	if (result != -1 || got != error)
		errx(1, "%s gave %ld (%s), not %s", name, result, strerror(got), strerror(error));
}

static int must(int result)
{
	if (result < 0)
		err(1, "cannot set up a call");
	return result;
}

static void descriptors(int file)
{
	must(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ FILE_LIMIT, FILE_LIMIT }));
	must(dup2(file, FILE_LIMIT - 1));
	FAILS("seek-fd", EBADF, lseek, CLOSED, 0, SEEK_SET);
	FAILS("seek-how", EINVAL, lseek, file, 0, 99);
	FAILS("dup-flags", EINVAL, dup3, file, CLOSED, 1);
	FAILS("dup-same", EINVAL, dup3, file, file, 0);
	FAILS("dup-limit", EBADF, dup3, file, FILE_LIMIT, 0);
	FAILS("dup-closed", EBADF, dup3, CLOSED, CLOSED - 1, 0);
	FAILS("dupfd-high", EINVAL, fcntl, file, F_DUPFD, FILE_LIMIT);
	FAILS("dupfd-full", EMFILE, fcntl, file, F_DUPFD, FILE_LIMIT - 1);
}

static void counters(void)
{
	const uint64_t one = 1, most = UINT64_MAX;
	int full = must(eventfd(0, EFD_NONBLOCK));

	must(eventfd_write(full, most - 1));
	FAILS("event-size", EINVAL, write, full, (long)&one, 4);
	FAILS("event-max", EINVAL, write, full, (long)&most, sizeof(most));
	FAILS("event-full", EAGAIN, write, full, (long)&one, sizeof(one));
}

static void ranges(int file)
{
	int device = must(open("/dev/null", O_WRONLY));
	int ends[2];

	must(pipe(ends));
	FAILS("alloc-len", EINVAL, fallocate, file, 0, 0, 0);
	FAILS("alloc-mode", EOPNOTSUPP, fallocate, file, UNKNOWN_FLAG, 0, 1);
	FAILS("alloc-read", EBADF, fallocate, ends[0], 0, 0, 1);
	FAILS("alloc-pipe", ESPIPE, fallocate, ends[1], 0, 0, 1);
	FAILS("alloc-char", ENODEV, fallocate, device, 0, 0, 1);
	FAILS("sync-flags", EINVAL, sync_file_range, file, 0, 1, UNKNOWN_FLAG);
	FAILS("sync-start", EINVAL, sync_file_range, file, -1, 2, 0);
	FAILS("sync-pipe", ESPIPE, sync_file_range, ends[0], 0, 1, 0);
	FAILS("adv-pipe", ESPIPE, fadvise64, ends[0], 0, 1, POSIX_FADV_NORMAL);
	FAILS("adv-len", EINVAL, fadvise64, file, 0, -1, POSIX_FADV_NORMAL);
	FAILS("adv-what", EINVAL, fadvise64, file, 0, 1, 99);
}

static void memory(void)
{
	char *hole = mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	static char long_name[2 * PAGE];

	must(munmap(hole, PAGE));
	memset(long_name, 'x', sizeof(long_name) - 1);
	FAILS("munlock", ENOMEM, munlock, (long)hole, PAGE);
	FAILS("long-name", EINVAL, fsopen, (long)long_name, 0);
}

static void sockets(void)
{
	const struct sockaddr any_name = { .sa_family = AF_UNIX };
	int tcp = must(socket(AF_INET, SOCK_STREAM, 0));
	int udp = must(socket(AF_INET, SOCK_DGRAM, 0));
	int unbound = must(socket(AF_UNIX, SOCK_STREAM, 0));
	struct sockaddr_in address = { .sin_family = AF_INET };
	socklen_t length = sizeof(address);
	int connected[2];

	must(socketpair(AF_UNIX, SOCK_STREAM, 0, connected));
	must(bind(connected[0], &any_name, sizeof(any_name.sa_family)));
	FAILS("sock-af", EAFNOSUPPORT, socket, 1000, SOCK_STREAM, 0);
	FAILS("sock-type", EINVAL, socket, AF_INET, 15, 0);
	FAILS("shut-how", EINVAL, shutdown, tcp, 7);
	FAILS("shut-idle", ENOTCONN, shutdown, tcp, SHUT_RDWR);
	FAILS("no-peer", ENOTCONN, getpeername, udp, (long)&address, (long)&length);
	FAILS("conn-short", EINVAL, connect, udp, (long)&address, 1);
	FAILS("unix-anon", EINVAL, listen, unbound, 1);
	FAILS("unix-busy", EINVAL, listen, connected[0], 1);
}

static void process(int file)
{
	const struct rlimit inverted = { 2, 1 }, endless = { RLIM_INFINITY, RLIM_INFINITY };
	/* Zeros that are large enough for any structure below. */
	long blank[16] = { 0 };

	must(setpgid(0, 0));
	FAILS("limit-what", EINVAL, setrlimit, 99, (long)&endless);
	FAILS("limit-soft", EINVAL, setrlimit, RLIMIT_CORE, (long)&inverted);
	FAILS("limit-open", EPERM, setrlimit, RLIMIT_NOFILE, (long)&endless);
	FAILS("sig-number", EINVAL, rt_sigaction, 99, (long)blank, 0, sizeof(long));
	FAILS("sig-kill", EINVAL, rt_sigaction, SIGKILL, (long)blank, 0, sizeof(long));
	FAILS("timer-what", EINVAL, getitimer, 99, (long)blank);
	FAILS("setsid", EPERM, setsid, 0);
	FAILS("pidfd-fd", EBADF, waitid, P_PIDFD, CLOSED, 0, WEXITED);
	FAILS("pidfd-file", EBADF, waitid, P_PIDFD, file, 0, WEXITED);
}

int main(void)
{
	int file = must(memfd_create("file", 0));

	descriptors(file);
	counters();
	ranges(file);
	memory();
	sockets();
	process(file);
	FAILS("msync", EINVAL, msync, 0, PAGE, UNKNOWN_FLAG);
	return 0;
}
