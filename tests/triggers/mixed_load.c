/*
 * mixed_load ROUNDS [DEVICE]: works many parts of the kernel at once, each in a process of its own, and prints a
 * checksum of what each part read back. The output is the same in every run. DEVICE is a block device to overwrite.
 */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <dirent.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>

#define PAGE 4096
#define DATA_SIZE (4 * PAGE)
#define must(call) check((long)(call), #call)

static _Alignas(PAGE) char sent[DATA_SIZE], received[DATA_SIZE];
static const char *device;
static uint64_t checksum;
static sigjmp_buf recovery;

static long check(long result, const char *call)
{
	if (result == -1)
		err(1, "%s", call);
	return result;
}

static void note(long value)
{
	checksum = (checksum ^ value) * 0x100000001b3;
}

static void note_bytes(const char *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		note(bytes[i]);
}

static void note_failure(long result)
{
	note(result == -1 ? errno : 0);
}

static void pass(int from, int to, size_t size)
{
	note(must(write(from, sent, size)));
	for (size_t done = 0; done < size;)
		done += must(read(to, received + done, size - done) ?: -1);
	note_bytes(received, size);
}

static void files(void)
{
	char folder[] = "/tmp/load-XXXXXX";
	struct stat status;
	int writer, reader;
	DIR *listing;

	must(chdir(mkdtemp(folder)));
	writer = must(open("a", O_CREAT | O_WRONLY, 0600));
	must(rename("a", "b"));
	must(symlink("b", "c"));
	reader = must(open("c", O_RDONLY));
	pass(writer, reader, DATA_SIZE);
	must(lockf(writer, F_LOCK, 0));
	must(ftruncate(writer, 100));
	must(fsync(writer));
	must(stat("c", &status));
	note(status.st_size);
	for (listing = opendir("."); readdir(listing);)
		note(1);
	closedir(listing);
	note_failure(open("missing", O_RDONLY));
	must(close(writer) | close(reader) | unlink("b") | unlink("c") | chdir("/") | rmdir(folder));
	reader = must(open("/proc/self/status", O_RDONLY));
	note_bytes(received, must(read(reader, received, 15)));
	close(reader);
}

static void loopback(int type, size_t size)
{
	struct sockaddr_in address = { .sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	int server = must(socket(AF_INET, type, 0)), client = must(socket(AF_INET, type, 0)), peer;

	must(bind(server, &address, sizeof(address)));
	must(getsockname(server, &address, &(socklen_t){ sizeof(address) }));
	if (type == SOCK_STREAM)
		must(listen(server, 1));
	must(connect(client, &address, sizeof(address)));
	peer = must(type == SOCK_STREAM ? accept(server, NULL, NULL) : dup(server));
	pass(client, peer, size);
	must(close(client) | close(peer) | close(server));
}

static void network(void)
{
	int ends[2];

	loopback(SOCK_STREAM, DATA_SIZE);
	loopback(SOCK_DGRAM, 1000);
	must(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	pass(ends[0], ends[1], DATA_SIZE);
	must(close(ends[0]) | close(ends[1]));
}

static void *write_to(void *pipe_end)
{
	return (void *)write(*(int *)pipe_end, sent, PAGE);
}

static void processes(void)
{
	int status, ends[2];
	pthread_t thread;
	pid_t child = must(fork());

	if (!child)
		_exit(execl("/proc/self/exe", "mixed_load", "0", NULL));
	must(waitpid(child, &status, 0));
	note(status);
	must(pipe(ends));
	must(pthread_create(&thread, NULL, write_to, &ends[1]) ? -1 : 0);
	note_bytes(received, must(read(ends[0], received, PAGE)));
	pthread_join(thread, NULL);
	must(close(ends[0]) | close(ends[1]));
}

/* The bad addresses make the kernel take its exception fixups. */
static void memory(void)
{
	int file = must(memfd_create("load", 0));
	char *own = (char *)must(mmap(NULL, DATA_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	char *copy;

	memcpy(own, sent, DATA_SIZE);
	own = (char *)must(mremap(own, DATA_SIZE, 2 * DATA_SIZE, MREMAP_MAYMOVE));
	must(write(file, own, DATA_SIZE));
	copy = (char *)must(mmap(NULL, DATA_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE, file, 0));
	copy[PAGE]++;
	note_bytes(copy, DATA_SIZE);
	must(madvise(own, PAGE, MADV_DONTNEED));
	note_bytes(own, DATA_SIZE);
	must(mprotect(own, PAGE, PROT_NONE));
	note_failure(pread(file, own, PAGE, 0));
	note_failure(write(file, own, PAGE));
	note_failure(open(own, O_RDONLY));
	note_failure(pipe((int *)own));
	must(munmap(own, 2 * DATA_SIZE) | munmap(copy, DATA_SIZE) | close(file));
}

static void recover(int number)
{
	siglongjmp(recovery, number);
}

static void signals(void)
{
	char *forbidden = (char *)must(mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));

	signal(SIGUSR1, (void (*)(int))(void (*)(void))note);
	signal(SIGSEGV, recover);
	signal(SIGILL, recover);
	must(kill(getpid(), SIGUSR1));
	if (!sigsetjmp(recovery, 1))
		*(volatile char *)forbidden = 1;
	if (!sigsetjmp(recovery, 1))
		__builtin_trap();
	must(munmap(forbidden, PAGE));
}

static void timers(void)
{
	int timer = must(timerfd_create(CLOCK_MONOTONIC, 0)), poller = must(epoll_create1(0));
	struct epoll_event event = { .events = EPOLLIN };
	uint64_t expirations;
	sigset_t alarm;

	must(timerfd_settime(timer, 0, &(struct itimerspec){ .it_value.tv_nsec = 1000000 }, NULL));
	must(epoll_ctl(poller, EPOLL_CTL_ADD, timer, &event));
	note(must(epoll_wait(poller, &event, 1, -1)));
	must(read(timer, &expirations, sizeof(expirations)));
	note(expirations);
	sigemptyset(&alarm);
	sigaddset(&alarm, SIGALRM);
	sigprocmask(SIG_BLOCK, &alarm, NULL);
	must(setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = 1000 }, NULL));
	note(must(sigwaitinfo(&alarm, NULL)));
	must(usleep(1000) | close(timer) | close(poller));
}

static void block(void)
{
	int writer, reader;

	if (!device)
		return;
	writer = must(open(device, O_WRONLY | O_SYNC));
	reader = must(open(device, O_RDONLY | O_DIRECT));
	pass(writer, reader, DATA_SIZE);
	must(close(writer) | close(reader));
}

static const struct part {
	const char *name;
	void (*work)(void);
} parts[] = {
	{ "files", files },	{ "network", network }, { "processes", processes }, { "memory", memory },
	{ "signals", signals }, { "timers", timers },	{ "block", block },
};

#define PART_COUNT (sizeof(parts) / sizeof(*parts))

static uint64_t run(const struct part *part, int rounds)
{
	for (int round = 0; round < rounds; round++) {
		for (size_t i = 0; i < DATA_SIZE; i++)
			sent[i] = i * 7 + i / 251 + round;
		part->work();
	}
	return checksum;
}

int main(int argc, char **argv)
{
	int rounds = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 1, status;
	uint64_t *results;

	if (!rounds)
		return 7;
	device = argc > 2 ? argv[2] : NULL;
	results = (uint64_t *)must(mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
	for (size_t i = 0; i < PART_COUNT; i++) {
		if (!must(fork())) {
			results[i] = run(&parts[i], rounds);
			_exit(0);
		}
	}
	while (wait(&status) > 0)
		if (status)
			errx(1, "a part ended with status %#x", status);
	for (size_t i = 0; i < PART_COUNT; i++)
		printf("%s %016lx\n", parts[i].name, results[i]);
	return 0;
}
