/*
 * System calls that fail for another reason than the last branch on their way suggests, or at a stock check. Each runs
 * under a task name of its own, by which tests/guest/test_why_certainty.py knows it.
 */
#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOBODY 65534
#define CLOSED 99

#define FAILS(name, error, call, ...) fails(name, error, SYS_##call, (const long[6]){ __VA_ARGS__ })

static void fails(const char *name, int error, long number, const long arguments[6])
{
	char task[16];
	long result;
	int got;

	snprintf(task, sizeof(task), "case-%s", name);
	prctl(PR_SET_NAME, task);
	result = syscall(number, arguments[0], arguments[1], arguments[2], arguments[3], arguments[4], arguments[5]);
	got = errno;
	prctl(PR_SET_NAME, "misleading");
	if (result != -1 || got != error)
		errx(1, "%s gave %ld (%s), not %s", name, result, strerror(got), strerror(error));
}

static int must(int result)
{
	if (result < 0)
		err(1, "cannot set up a call");
	return result;
}

static void in_child(void (*calls)(void))
{
	int status;

	if (!must(fork())) {
		calls();
		_exit(0);
	}
	must(wait(&status));
	if (status)
		_exit(1);
}

static void as_root(void)
{
	struct epoll_event event = { EPOLLIN, { 0 } };
	int poll = must(epoll_create1(0)), counter = must(eventfd(0, 0));
	int score = must(open("/proc/self/oom_score_adj", O_WRONLY));

	FAILS("ep-delete", ENOENT, epoll_ctl, poll, EPOLL_CTL_DEL, counter, (long)&event);
	FAILS("ep-modify", ENOENT, epoll_ctl, poll, EPOLL_CTL_MOD, counter, (long)&event);
	must(epoll_ctl(poll, EPOLL_CTL_ADD, counter, &event));
	FAILS("ep-add", EEXIST, epoll_ctl, poll, EPOLL_CTL_ADD, counter, (long)&event);
	FAILS("ep-what", EINVAL, epoll_ctl, poll, 99, counter, (long)&event);
	FAILS("descriptor", EBADF, epoll_ctl, CLOSED, EPOLL_CTL_ADD, counter, (long)&event);
	FAILS("not-dir", ENOTDIR, openat, AT_FDCWD, (long)"secret/below", O_RDONLY);
	FAILS("address", EFAULT, sethostname, 1, 4);
	FAILS("number", EINVAL, write, score, (long)"abc", 3);
	FAILS("option", EINVAL, mount, (long)"none", (long)"folder", (long)"tmpfs", 0, (long)"mode=abc");
}

static void as_nobody(void)
{
	int inet = must(socket(AF_INET, SOCK_DGRAM, 0)), mark = 1;

	must(setuid(NOBODY));
	FAILS("mode", EACCES, openat, AT_FDCWD, (long)"secret", O_RDONLY);
	FAILS("search", EACCES, openat, AT_FDCWD, (long)"folder/below", O_RDONLY);
	FAILS("hostname", EPERM, sethostname, (long)"name", 4);
	FAILS("chroot", EPERM, chroot, (long)"/");
	FAILS("raw", EPERM, socket, AF_INET, SOCK_RAW, IPPROTO_ICMP);
	FAILS("mark", EPERM, setsockopt, inet, SOL_SOCKET, SO_MARK, (long)&mark, sizeof(mark));
	FAILS("mount", EPERM, mount, (long)"none", (long)"folder", (long)"tmpfs");
	FAILS("kill", EPERM, kill, getppid(), 0);
	FAILS("nice", EACCES, setpriority, PRIO_PROCESS, 0, -5);
	FAILS("device", EPERM, mknodat, AT_FDCWD, (long)"device", S_IFCHR, 0x103);
	FAILS("chmod", EPERM, fchmodat, AT_FDCWD, (long)"secret", 0777);
}

static void mount_proc(void)
{
	FAILS("masked", EPERM, mount, (long)"proc", (long)"folder", (long)"proc");
}

/* A user namespace gets no /proc of its own while a file of the visible one is covered. */
static void with_masked_proc(void)
{
	must(mount("/dev/null", "/proc/cmdline", NULL, MS_BIND, NULL));
	must(unshare(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID));
	in_child(mount_proc);
}

int main(void)
{
	must(unshare(CLONE_NEWNS));
	must(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	must(mount("none", "/run", "tmpfs", 0, NULL));
	must(chdir("/run"));
	must(creat("secret", 0600));
	must(mkdir("folder", 0700));
	as_root();
	in_child(as_nobody);
	in_child(with_masked_proc);
	return 0;
}
