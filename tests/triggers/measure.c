/*
 * measure READY CALL COUNT BATCH [TRACER...]: what a tracer costs, as one line of NAME=VALUE.
 *
 * Starts the tracer with its output in a file, waits until that holds READY, makes COUNT calls in batches with a
 * pause between, and interrupts the tracer. With $MEASURE_KEEP, it copies what a profile needs to that folder.
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define OUTPUT "/run/measure.out"
#define PAUSE_US 20000
#define POLL_US 20000
#define SETTLE_US 100000
#define SETTLE_ROUNDS 8
/* A no-op that tests/bench/counter.c knows. */
#define END_PHASE(letter) __asm__ volatile(".byte 0x0f, 0x1f, 0x80\n.ascii \"LBR" letter "\"" ::: "memory")

static long long read_clock(clockid_t clock)
{
	struct timespec now = { 0 };

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static void make_calls(const char *call, long count, long batch)
{
	int zeros = open("/dev/zero", O_RDONLY), sock = socket(AF_INET, SOCK_STREAM, 0), idle = 60;
	int datagrams = socket(AF_INET, SOCK_DGRAM, 0);
	struct sockaddr_in self = { .sin_family = AF_INET,
				    .sin_port = htons(7),
				    .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	char byte = 0, kind = *call;

	if (bind(datagrams, (void *)&self, sizeof(self)) || connect(datagrams, (void *)&self, sizeof(self)))
		exit(1);
	for (long i = 1; i <= count; i++) {
		if (kind == 'g')
			syscall(SYS_getppid);
		else if (kind == 'r')
			syscall(SYS_read, zeros, &byte, 1);
		else if (kind == 'u' && send(datagrams, &byte, 1, 0) > 0)
			recv(datagrams, &byte, 1, 0);
		else
			setsockopt(sock, IPPROTO_TCP, TCP_KEEPIDLE, &idle, sizeof(idle));
		if (i % batch == 0)
			usleep(PAUSE_US);
	}
	close(datagrams);
}

static pid_t start(char **tracer)
{
	int output = open(OUTPUT, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND, 0600);
	pid_t pid = fork();

	if (pid)
		return pid;
	dup2(output, STDOUT_FILENO);
	dup2(output, STDERR_FILENO);
	if (*tracer)
		execvp(*tracer, tracer);
	_exit(127);
}

static int await_text(pid_t tracer, const char *text)
{
	static char seen[1 << 20];
	int output = open(OUTPUT, O_RDONLY);

	for (size_t size = 0; !strstr(seen, text); usleep(POLL_US)) {
		ssize_t got = read(output, seen + size, sizeof(seen) - 1 - size);

		size += got > 0 ? got : 0;
		if (got <= 0 && waitpid(tracer, NULL, WNOHANG))
			return fprintf(stderr, "the tracer ended:\n%s", seen);
	}
	return 0;
}

static void keep_symbols(pid_t tracer, const char *folder)
{
	char maps[64];
	pid_t copier;

	snprintf(maps, sizeof(maps), "/proc/%d/maps", tracer);
	copier = fork();
	if (!copier)
		_exit(execlp("cp", "cp", "-f", "/proc/kallsyms", maps, folder, NULL));
	waitpid(copier, NULL, 0);
}

int main(int argc, char **argv)
{
	long long begun = read_clock(CLOCK_MONOTONIC), ready, at_start, load, stopped;
	const char *keep = getenv("MEASURE_KEEP");
	clockid_t tracer_clock = CLOCK_MONOTONIC;
	struct rusage usage = { 0 };
	pid_t tracer;

	END_PHASE("B");
	tracer = argc > 5 ? start(argv + 5) : 0;
	if (argc < 5 || (tracer && (clock_getcpuclockid(tracer, &tracer_clock) || await_text(tracer, argv[1]))))
		return 1;
	END_PHASE("R");
	ready = read_clock(CLOCK_MONOTONIC) - begun;
	at_start = read_clock(tracer_clock);
	/* The first calls fault pages in, in this process and in the tracer, which may also read debug symbols. */
	make_calls(argv[2], 10, 10);
	for (int round = 0; round < SETTLE_ROUNDS; round++) {
		stopped = read_clock(tracer_clock);
		usleep(SETTLE_US);
		if (!tracer || read_clock(tracer_clock) - stopped <= SETTLE_US * 1000LL / 10)
			break;
	}
	END_PHASE("S");
	stopped = read_clock(tracer_clock);
	load = read_clock(CLOCK_PROCESS_CPUTIME_ID);
	make_calls(argv[2], strtol(argv[3], NULL, 10), strtol(argv[4], NULL, 10));
	load = read_clock(CLOCK_PROCESS_CPUTIME_ID) - load;
	usleep(SETTLE_US);
	END_PHASE("C");
	printf("load=%lld", load);
	if (tracer) {
		printf(" tracer=%lld start=%lld ready=%lld", read_clock(tracer_clock) - stopped, at_start, ready);
		if (keep)
			keep_symbols(tracer, keep);
		stopped = read_clock(CLOCK_MONOTONIC);
		kill(tracer, SIGINT);
		wait4(tracer, NULL, 0, &usage);
		printf(" exit=%lld rss=%ld", read_clock(CLOCK_MONOTONIC) - stopped, usage.ru_maxrss);
	}
	return puts("") < 0;
}
