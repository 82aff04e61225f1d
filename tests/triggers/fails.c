/*
 * fails CASE: makes the failing call of that case of tests/accuracy, reports it as a program would, and exits with 1.
 * It makes its files in the current directory.
 */
#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <linux/io_uring.h>
#include <linux/perf_event.h>
#include <mqueue.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#define PAGE 4096L
#define NOBODY 65534
#define CLOSED 99
#define BROKEN 2

#define MUST(call) must((long)(call), #call)

static long must(long result, const char *call)
{
	if (result == -1)
		err(BROKEN, "cannot set up: %s", call);
	return result;
}

static int open_file(int flags)
{
	return MUST(open("file", flags | O_CREAT, 0600));
}

static void *map(size_t size, int flags, int fd, off_t offset)
{
	void *start = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, fd, offset);

	MUST(start);
	return start;
}

/* Returns only in a child, whose exit status becomes the program's. */
static void continue_in_child(void)
{
	int status;

	if (!MUST(fork()))
		return;
	MUST(wait(&status));
	exit(WIFEXITED(status) ? WEXITSTATUS(status) : BROKEN);
}

/* Files */

static long epoll_not_watched(void)
{
	return epoll_ctl(MUST(epoll_create1(0)), EPOLL_CTL_DEL, MUST(eventfd(0, 0)), NULL);
}

/* Mounts and namespaces */

/* Goes to a new tmpfs that ends with the process, so that a second run finds what the first did. */
static void enter_own_mounts(void)
{
	MUST(unshare(CLONE_NEWNS));
	MUST(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	MUST(mount("tmpfs", "/mnt", "tmpfs", 0, NULL));
	MUST(chdir("/mnt"));
}

static long masked_proc(void)
{
	enter_own_mounts();
	MUST(mkdir("proc", 0755));
	MUST(mount("/dev/null", "/proc/cmdline", NULL, MS_BIND, NULL));
	MUST(unshare(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID));
	continue_in_child();
	return mount("proc", "proc", "proc", 0, NULL);
}

static void make_new_root(int mounted)
{
	enter_own_mounts();
	MUST(mkdir("folder", 0755));
	MUST(chdir("folder"));
	MUST(mkdir("new", 0755));
	if (mounted)
		MUST(mount("tmpfs", "new", "tmpfs", 0, NULL));
	MUST(mkdir("new/old", 0755));
}

static long pivot_shared(void)
{
	make_new_root(1);
	MUST(mount(NULL, "/mnt", NULL, MS_SHARED, NULL));
	return syscall(SYS_pivot_root, "new", "new/old");
}

static long pivot_to_folder(void)
{
	make_new_root(0);
	return syscall(SYS_pivot_root, "new", "new/old");
}

static long pivot_in_chroot(void)
{
	make_new_root(1);
	MUST(chroot("."));
	return syscall(SYS_pivot_root, "new", "new/old");
}

static long bad_mount_parameter(void)
{
	return syscall(SYS_fsconfig, MUST(syscall(SYS_fsopen, "tmpfs", 0)), FSCONFIG_SET_STRING, "size", "x", 0);
}

static void *idle(void *unused)
{
	pause();
	return NULL;
}

static long enter_with_threads(void)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, idle, NULL))
		errx(BROKEN, "cannot start a thread");
	return setns(MUST(open("/proc/self/ns/mnt", O_RDONLY)), CLONE_NEWNS);
}

/* Sockets */

static int inet_socket(int type)
{
	return MUST(socket(AF_INET, type, 0));
}

static int set_option(int fd, int level, int name, int value)
{
	return setsockopt(fd, level, name, &value, sizeof(value));
}

static struct sockaddr_in loopback(int port)
{
	return (struct sockaddr_in){ AF_INET, htons(port), { htonl(INADDR_LOOPBACK) }, { 0 } };
}

static int bind_to(int fd, struct sockaddr_in address)
{
	return bind(fd, (struct sockaddr *)&address, sizeof(address));
}

static long port_has_listener(void)
{
	int first = inet_socket(SOCK_STREAM), second = inet_socket(SOCK_STREAM);

	MUST(set_option(first, SOL_SOCKET, SO_REUSEADDR, 1));
	MUST(set_option(second, SOL_SOCKET, SO_REUSEADDR, 1));
	MUST(bind_to(first, loopback(8080)));
	MUST(listen(first, 1));
	return bind_to(second, loopback(8080));
}

static long keepalive_too_long(void)
{
	return set_option(inet_socket(SOCK_STREAM), IPPROTO_TCP, TCP_KEEPIDLE, 40000);
}

static long privileged_port(void)
{
	return bind_to(inet_socket(SOCK_STREAM), loopback(80));
}

static long bad_address_pointer(void)
{
	void *forbidden = map(PAGE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	MUST(mprotect(forbidden, PAGE, PROT_NONE));
	return connect(inet_socket(SOCK_DGRAM), forbidden, sizeof(struct sockaddr_in));
}

static long stale_socket_file(void)
{
	struct sockaddr_un address = { AF_UNIX, "socket" };
	int server = MUST(socket(AF_UNIX, SOCK_STREAM, 0));

	unlink(address.sun_path);
	MUST(bind(server, (struct sockaddr *)&address, sizeof(address)));
	close(server);
	return connect(MUST(socket(AF_UNIX, SOCK_STREAM, 0)), (struct sockaddr *)&address, sizeof(address));
}

/* Memory */

static long map_read_only_file(void)
{
	return (long)mmap(NULL, PAGE, PROT_WRITE, MAP_SHARED, open_file(O_RDONLY), 0);
}

static long lock_limit(void)
{
	return mlock(map(4 * PAGE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4 * PAGE);
}

static long sealed_size(void)
{
	int fd = MUST(memfd_create("sealed", MFD_ALLOW_SEALING));

	MUST(fcntl(fd, F_ADD_SEALS, F_SEAL_GROW));
	return ftruncate(fd, PAGE);
}

/* Neighbours differ in protection, so that they do not merge. */
static long too_many_mappings(void)
{
	for (int i = 0; i < 100000; i++)
		if (mmap(NULL, PAGE, i % 2 ? PROT_READ : PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED)
			return -1;
	return 0;
}

/* Processes */

static long sample_rate(void)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE, .size = sizeof(attr), .freq = 1, .sample_freq = 10000000
	};

	return syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);
}

/* A child attaches to its parent, which only Yama objects to. */
static long yama(void)
{
	MUST(setgid(NOBODY));
	MUST(setuid(NOBODY));
	MUST(prctl(PR_SET_DUMPABLE, 1));
	continue_in_child();
	return ptrace(PTRACE_SEIZE, getppid(), NULL, NULL);
}

/* IPC */

static long message_too_long(void)
{
	struct mq_attr attr = { .mq_maxmsg = 1, .mq_msgsize = 4 };
	mqd_t queue = MUST(mq_open("/fails", O_WRONLY | O_CREAT, 0600, &attr));

	MUST(mq_unlink("/fails"));
	return mq_send(queue, "too long", 8, 0);
}

/* BPF */

static long load_program(const struct bpf_insn *code, unsigned count, const char *license)
{
	static char log[PAGE];
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	attr.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
	attr.insn_cnt = count;
	attr.insns = (unsigned long)code;
	attr.license = (unsigned long)license;
	attr.log_level = 1;
	attr.log_size = sizeof(log);
	attr.log_buf = (unsigned long)log;
	return syscall(SYS_bpf, BPF_PROG_LOAD, &attr, sizeof(attr));
}

static long result_not_set(void)
{
	struct bpf_insn only_exit = { .code = BPF_JMP | BPF_EXIT };

	return load_program(&only_exit, 1, "GPL");
}

static long helper_needs_gpl(void)
{
	struct bpf_insn code[] = {
		{ .code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_get_current_task },
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0 },
		{ .code = BPF_JMP | BPF_EXIT },
	};

	return load_program(code, sizeof(code) / sizeof(code[0]), "MIT");
}

/* io_uring */

/* Gives the request's completion as a system call would give its result. */
static long submit(struct io_uring_sqe request)
{
	struct io_uring_params params = { 0 };
	int ring = MUST(syscall(SYS_io_uring_setup, 1, &params));
	/* Both rings are in this page, and its zeros already name the first request. */
	char *rings = map(PAGE, MAP_SHARED, ring, IORING_OFF_SQ_RING);
	struct io_uring_sqe *requests = map(sizeof(request), MAP_SHARED, ring, IORING_OFF_SQES);
	const struct io_uring_cqe *completion = (void *)(rings + params.cq_off.cqes);

	requests[0] = request;
	*(unsigned *)(rings + params.sq_off.tail) = 1;
	MUST(syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0));
	errno = -completion->res;
	return completion->res < 0 ? -1 : 0;
}

static long defer_needs_one_issuer(void)
{
	struct io_uring_params params = { .flags = IORING_SETUP_DEFER_TASKRUN };

	return syscall(SYS_io_uring_setup, 8, &params);
}

static long write_read_only_file(void)
{
	return submit((struct io_uring_sqe){
		.opcode = IORING_OP_WRITE, .fd = open_file(O_RDONLY), .addr = (unsigned long)"x", .len = 1 });
}

static long closed_descriptor(void)
{
	return submit((struct io_uring_sqe){ .opcode = IORING_OP_READ, .fd = CLOSED });
}

static long unknown_opcode(void)
{
	return submit((struct io_uring_sqe){ .opcode = 250 });
}

static long make_ring(unsigned entries)
{
	struct io_uring_params params = { 0 };

	return syscall(SYS_io_uring_setup, entries, &params);
}

static long rings_disabled(void)
{
	return make_ring(8);
}

static long ring_too_large(void)
{
	return make_ring(65536);
}

static long buffers_over_lock_limit(void)
{
	struct iovec buffer = { map(512 * PAGE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 512 * PAGE };

	return syscall(SYS_io_uring_register, MUST(make_ring(8)), IORING_REGISTER_BUFFERS, &buffer, 1);
}

static const struct {
	const char *name;
	long (*call)(void);
} cases[] = {
	{ "epoll-not-watched", epoll_not_watched },
	{ "masked-proc", masked_proc },
	{ "pivot-shared", pivot_shared },
	{ "pivot-to-folder", pivot_to_folder },
	{ "pivot-in-chroot", pivot_in_chroot },
	{ "bad-mount-parameter", bad_mount_parameter },
	{ "enter-with-threads", enter_with_threads },
	{ "port-has-listener", port_has_listener },
	{ "keepalive-too-long", keepalive_too_long },
	{ "privileged-port", privileged_port },
	{ "bad-address-pointer", bad_address_pointer },
	{ "stale-socket-file", stale_socket_file },
	{ "map-read-only-file", map_read_only_file },
	{ "lock-limit", lock_limit },
	{ "sealed-size", sealed_size },
	{ "too-many-mappings", too_many_mappings },
	{ "sample-rate", sample_rate },
	{ "yama", yama },
	{ "message-too-long", message_too_long },
	{ "result-not-set", result_not_set },
	{ "helper-needs-gpl", helper_needs_gpl },
	{ "defer-needs-one-issuer", defer_needs_one_issuer },
	{ "write-read-only-file", write_read_only_file },
	{ "closed-descriptor", closed_descriptor },
	{ "unknown-opcode", unknown_opcode },
	{ "rings-disabled", rings_disabled },
	{ "ring-too-large", ring_too_large },
	{ "buffers-over-lock-limit", buffers_over_lock_limit },
};

int main(int argc, char **argv)
{
	for (size_t i = 0; argc == 2 && i < sizeof(cases) / sizeof(cases[0]); i++) {
		if (strcmp(argv[1], cases[i].name))
			continue;
		if (cases[i].call() != -1)
			return 0;
		perror(argv[1]);
		return 1;
	}
	errx(BROKEN, "usage: fails CASE");
}
