/*
 * crowd HOW FIRST COUNT: calls crowd_probed(), and so crowd_work(), in the rig's lbr-specimen module with COUNT
 * tickets from FIRST on. HOW is one of the ways at the end of this file.
 */
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../rig/specimen/crowd.h"

#define STACK_SIZE 32768
#define RACERS 3

static int file;
static long next_ticket, end_ticket;

static void call(enum crowd_request request, long ticket)
{
	if (ioctl(file, request, ticket) != CROWD_RESULT(ticket))
		errx(1, "ticket %ld got a wrong result", ticket);
}

static long take_ticket(void)
{
	return __atomic_fetch_add(&next_ticket, 1, __ATOMIC_RELAXED);
}

static void *call_all(void *unused)
{
	for (long ticket; (ticket = take_ticket()) < end_ticket;)
		call(CROWD_CALL, ticket);
	return NULL;
}

static void *sleep_once(void *unused)
{
	call(CROWD_SLEEP, take_ticket());
	return NULL;
}

/* With stacks of their own, thousands of threads need no mapping each. */
static pthread_t *start_threads(long count, void *(*work)(void *))
{
	pthread_t *threads = calloc(count, sizeof(*threads));
	char *stacks = calloc(count, STACK_SIZE);
	pthread_attr_t attributes;

	pthread_attr_init(&attributes);
	for (long i = 0; i < count; i++)
		if (!threads || !stacks || pthread_attr_setstack(&attributes, stacks + i * STACK_SIZE, STACK_SIZE) ||
		    pthread_create(&threads[i], &attributes, work, NULL))
			errx(1, "cannot start thread %ld", i);
	return threads;
}

static void join_threads(pthread_t *threads, long count)
{
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	free(threads);
}

/* All are asleep in their calls at once. */
static void sleep_together(long count)
{
	pthread_t *threads = start_threads(count, sleep_once);

	if (ioctl(file, CROWD_WAKE, count))
		err(1, "cannot wake the sleepers");
	join_threads(threads, count);
}

/* Threads compete with each other and with a timer, whose tickets follow theirs. Prints the first unused ticket. */
static void race(void)
{
	if (ioctl(file, CROWD_START_TIMER, end_ticket))
		err(1, "cannot start the timer");
	join_threads(start_threads(RACERS, call_all), RACERS);
	printf("%d\n", ioctl(file, CROWD_STOP_TIMER));
}

/* A tree of short-lived processes, with one ticket each. */
static void fork_tree(long first, long count)
{
	int status;

	for (; count > 1; count /= 2) {
		pid_t child = fork();

		if (child < 0)
			err(1, "fork");
		if (!child) {
			fork_tree(first + count / 2, count - count / 2);
			exit(0);
		}
	}
	call(CROWD_CALL, first);
	while (wait(&status) > 0)
		if (status)
			exit(1);
}

int main(int argc, char **argv)
{
	long count;

	if (argc != 4)
		errx(2, "usage: crowd HOW FIRST COUNT");
	file = open("/proc/lbr_crowd", O_RDONLY);
	if (file < 0)
		err(1, "/proc/lbr_crowd");
	next_ticket = strtol(argv[2], NULL, 10);
	count = strtol(argv[3], NULL, 10);
	end_ticket = next_ticket + count;
	if (!strcmp(argv[1], "call"))
		call_all(NULL);
	else if (!strcmp(argv[1], "sleep"))
		sleep_together(count);
	else if (!strcmp(argv[1], "race"))
		race();
	else if (!strcmp(argv[1], "fork"))
		fork_tree(next_ticket, count);
	else if (!strcmp(argv[1], "recurse") && count == CROWD_LEVELS)
		call(CROWD_RECURSE, next_ticket);
	else
		errx(2, "cannot %s with %ld tickets", argv[1], count);
	return 0;
}
