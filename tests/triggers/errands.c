/* Makes many different system calls that succeed and do not sleep, as the stepped task "step-errands". */
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define PAGE 4096L
#define CALL(name, ...) must(syscall(SYS_##name, __VA_ARGS__), #name)

static char room[PAGE];

static long must(long result, const char *name)
{
	if (result == -1)
		err(1, "%s", name);
	return result;
}

static void use_files(void)
{
	long fd = CALL(openat, AT_FDCWD, "file", O_RDWR | O_CREAT, 0600);

	CALL(write, fd, "some text", 9L);
	CALL(lseek, fd, 0L, SEEK_SET);
	CALL(read, fd, room, 4L);
	CALL(pwrite64, fd, "more", 4L, 9L);
	CALL(pread64, fd, room, 4L, 2L);
	CALL(ftruncate, fd, 5L);
	CALL(fchmod, fd, 0640);
	CALL(fchown, fd, 1, 1);
	CALL(flock, fd, LOCK_SH);
	CALL(fcntl, fd, F_SETFL, O_APPEND);
	CALL(fstatfs, fd, room);
	CALL(close, CALL(dup, fd));
	CALL(dup3, fd, 40, 0);
	CALL(access, "file", R_OK);
	CALL(statx, AT_FDCWD, "file", 0, 0x7ff, room);
	CALL(utimensat, AT_FDCWD, "file", NULL, 0);
	CALL(link, "file", "other");
	CALL(rename, "other", "third");
	CALL(symlink, "file", "link");
	CALL(readlink, "link", room, PAGE);
	CALL(mkdir, "folder", 0700);
	CALL(getdents64, open(".", O_RDONLY), room, PAGE);
	CALL(rmdir, "folder");
	CALL(unlink, "third");
	CALL(chdir, ".");
	CALL(getcwd, room, PAGE);
	CALL(inotify_add_watch, CALL(inotify_init1, 0), "file", IN_OPEN);
}

static void use_sockets(void)
{
	struct sockaddr_in address = { AF_INET, htons(7019), { htonl(INADDR_LOOPBACK) }, { 0 } };
	long fd = CALL(socket, AF_INET, SOCK_STREAM, 0);
	socklen_t size = sizeof(address);
	int pair[2], on = 1;

	CALL(setsockopt, fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
	CALL(bind, fd, &address, size);
	CALL(listen, fd, 1);
	CALL(getsockname, fd, room, &size);
	CALL(getsockopt, fd, SOL_SOCKET, SO_TYPE, room, &size);
	CALL(connect, socket(AF_INET, SOCK_DGRAM, 0), &address, sizeof(address));
	CALL(socketpair, AF_UNIX, SOCK_DGRAM, 0, pair);
	CALL(sendto, pair[0], "x", 1L, 0, NULL, 0);
	CALL(poll, &(struct pollfd){ .fd = pair[1], .events = POLLIN }, 1, 0);
	CALL(epoll_ctl, CALL(epoll_create1, 0), EPOLL_CTL_ADD, pair[1], &(struct epoll_event){ .events = EPOLLIN });
	CALL(recvfrom, pair[1], room, 1L, 0, NULL, NULL);
	CALL(shutdown, pair[0], SHUT_WR);
	CALL(pipe2, pair, 0);
	CALL(eventfd2, 0, 0);
	CALL(timerfd_create, CLOCK_MONOTONIC, 0);
}

static void use_memory_and_task(void)
{
	long start = CALL(mmap, NULL, 4 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0L);

	CALL(mprotect, start, PAGE, PROT_READ);
	CALL(madvise, start, PAGE, MADV_DONTFORK);
	CALL(mincore, start, PAGE, room);
	CALL(munmap, start, 4 * PAGE);
	CALL(getrusage, 0, room);
	CALL(sched_getaffinity, 0, PAGE, room);
	CALL(getpriority, 0, 0);
	CALL(kill, getpid(), 0);
	CALL(rt_sigaction, SIGUSR1, NULL, room, 8L);
}

int main(void)
{
	char folder[] = "/run/errands-XXXXXX";

	if (!mkdtemp(folder) || chdir(folder))
		err(1, "%s", folder);
	room[0] = 1;
	prctl(PR_SET_NAME, "step-errands");
	use_files();
	use_sockets();
	use_memory_and_task();
	prctl(PR_SET_NAME, "errands");
	return unlink("file") || unlink("link") || rmdir(folder);
}
