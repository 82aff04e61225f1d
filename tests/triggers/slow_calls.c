/*
 * slow_calls KIND ROUNDS: in each round, many quick calls and one slow one.
 * The kinds are in the table at the end. They work on ./data.
 */
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/timerfd.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#define CALLS_IN_ROUND 50
#define DELAY_US 30000
#define NAP_US 2000
/* Long, because a busy host delivers the timer that ends the nap several ms late. */
#define SPIN_US 90000
#define STALL_US 500
#define MUST(call)                                                                                                     \
	({                                                                                                             \
		__auto_type made_ = (call);                                                                            \
		if (made_ < 0)                                                                                         \
			err(1, #call);                                                                                 \
		made_;                                                                                                 \
	})

static char block[4096];
static volatile unsigned long sink;

static long long now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

/* Starts a process of that name that runs `job` for each byte that is written to the descriptor. */
static int start_helper(const char *name, void (*job)(int), int argument)
{
	int orders[2];

	MUST(pipe(orders));
	if (MUST(fork()))
		return orders[1];
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	prctl(PR_SET_NAME, name);
	close(orders[1]);
	while (readv(orders[0], &(struct iovec){ block, 1 }, 1) > 0)
		job(argument);
	_exit(0);
}

static void sync_write(int call, bool is_slow)
{
	static int plain, synced;

	if (!plain) {
		plain = MUST(open("data", O_CREAT | O_RDWR, 0644));
		synced = MUST(open("data", O_RDWR | O_DSYNC));
	}
	MUST(pwrite(is_slow ? synced : plain, block, 512, call * 512L));
}

static void cache_miss(int call, bool is_slow)
{
	static int data;

	if (!data) {
		data = MUST(open("data", O_RDONLY));
		posix_fadvise(data, 0, 0, POSIX_FADV_RANDOM);
		posix_fadvise(data, 1 << 20, 0, POSIX_FADV_DONTNEED);
	}
	MUST(pread(data, block, sizeof(block), is_slow ? (1 + call / CALLS_IN_ROUND) * (1L << 20) : 0));
}

static void hold_lock(int reply)
{
	int data = MUST(open("data", O_CREAT | O_RDWR, 0644));

	MUST(flock(data, LOCK_EX));
	MUST(write(reply, "", 1));
	usleep(DELAY_US);
	close(data);
}

static void file_lock(int call, bool is_slow)
{
	static int holder, replies[2];
	int data;

	if (!holder) {
		MUST(pipe(replies));
		holder = start_helper("holder", hold_lock, replies[1]);
	}
	if (is_slow && (write(holder, "", 1) < 0 || read(replies[0], block, 1) < 0))
		err(1, "holder");
	data = MUST(open("data", O_CREAT | O_RDWR, 0644));
	MUST(flock(data, LOCK_EX));
	close(data);
}

static void write_late(int pipe)
{
	usleep(DELAY_US);
	MUST(write(pipe, "", 1));
}

static void slow_writer(int call, bool is_slow)
{
	static int writer, ends[2];

	if (!writer) {
		MUST(pipe(ends));
		writer = start_helper("writer", write_late, ends[1]);
	}
	MUST(write(is_slow ? writer : ends[1], "", 1));
	MUST(read(ends[0], block, 1));
}

/* A stall of the whole guest delays the rival's wake-up too, so it does not count as spinning. */
static void spin(int unused)
{
	sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 });
	usleep(NAP_US / 2);
	for (long long left = SPIN_US * 1000LL, before = now_ns(), now; left > 0; before = now) {
		now = now_ns();
		left -= MIN(now - before, STALL_US * 1000LL);
	}
}

/* A task of a higher priority takes the CPU during a short wait. */
static void rival(int call, bool is_slow)
{
	static int hog;
	cpu_set_t first = { { 1 } };

	if (!hog) {
		MUST(sched_setaffinity(0, sizeof(first), &first));
		hog = start_helper("hog", spin, 0);
	}
	if (is_slow)
		MUST(write(hog, "", 1));
	MUST(poll(NULL, 0, NAP_US / 1000));
}

/* A probe in either loop would make a call take minutes. */
static __attribute__((noipa)) void rebuild_index(void)
{
	for (int i = 0; i < 3000000; i++)
		sink += i;
	for (int i = 0; i < 6000000; i++)
		sink ^= i;
}

__attribute__((noipa)) int handle_request(int number, int stale_entries)
{
	if (number % 7 == 3)
		sink++;
	if (stale_entries > 40)
		rebuild_index();
	return number + 1;
}

static void long_loop(int call, bool is_slow)
{
	handle_request(call, is_slow ? 64 : call % 30);
}

static void two_causes(int call, bool is_slow)
{
	static int ticker;

	if (!ticker)
		ticker = MUST(timerfd_create(CLOCK_MONOTONIC, 0));
	if (!is_slow || call / CALLS_IN_ROUND % 2) {
		slow_writer(call, is_slow);
		return;
	}
	MUST(timerfd_settime(ticker, 0, &(struct itimerspec){ .it_value.tv_nsec = DELAY_US * 1000L }, NULL));
	MUST(read(ticker, block, sizeof(long)));
}

static const struct {
	const char *name;
	void (*make)(int call, bool is_slow);
} kinds[] = {
	{ "sync-write", sync_write }, { "cache-miss", cache_miss }, { "file-lock", file_lock },
	{ "pipe", slow_writer },      { "rival", rival },	    { "long-loop", long_loop },
	{ "two-causes", two_causes },
};

int main(int argc, char **argv)
{
	for (size_t kind = 0; argc == 3 && kind < sizeof(kinds) / sizeof(*kinds); kind++) {
		if (strcmp(argv[1], kinds[kind].name) != 0)
			continue;
		for (int call = 0; call < strtol(argv[2], NULL, 10) * CALLS_IN_ROUND; call++) {
			bool is_slow = call % CALLS_IN_ROUND == CALLS_IN_ROUND - 1;

			kinds[kind].make(call, is_slow);
			if (is_slow)
				usleep(100000);
		}
		return 0;
	}
	return 2;
}
