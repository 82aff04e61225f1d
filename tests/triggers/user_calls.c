/* Makes known calls of its own functions, and prints their results. A comment names the line that decides each error.
 */
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TRACED __attribute__((noipa))
#define THREADS 3

struct triple {
	long first, second, third;
};

static volatile int effect;

TRACED static void note(int value)
{
	effect += value;
}

TRACED __attribute__((cold)) static void complain(void)
{
	effect = 0;
}

TRACED static int check_size(int size)
{
	note(size);
	if (size > 100) /* decides: too big */
		return -E2BIG;
	note(1);
	return 0;
}

TRACED static int admit(const char *name, int size)
{
	int error;

	if (!name) /* decides: no name */
		return -EINVAL;
	note(1);
	if (*name == '.') { /* decides: hidden */
		complain();
		return -EACCES;
	}
	error = check_size(size);
	if (error)
		return error;
	note(2);
	return size;
}

TRACED static int dispatch(int command, int value)
{
	switch (command) { /* decides: unsupported */
	case 0:
		note(value);
		return 10;
	case 1:
		effect ^= value;
		return 11;
	case 2:
		effect *= value;
		if (value < 0) /* decides: negative */
			return -ERANGE;
		note(3);
		return 12;
	case 3:
		return -EOPNOTSUPP;
	case 4:
		effect -= value;
		return 14;
	case 5:
		complain();
		return 15;
	}
	return 0;
}

TRACED static int apply(int (*const *checks)(int), int size)
{
	return checks[1](size) + 1;
}

TRACED static struct triple spread(long a, long b, long c, long d, long e, long f, long g)
{
	return (struct triple){ a + b + c, d + e, f * g };
}

TRACED static long tick(long number)
{
	return 2 * number;
}

static void *run_thread(void *number)
{
	tick((long)number);
	return NULL;
}

/* Calls tick() in new threads once the file exists. */
static int run_threads(const char *go)
{
	pthread_t threads[THREADS];

	while (access(go, F_OK))
		usleep(20000);
	for (long i = 0; i < THREADS; i++)
		if (pthread_create(&threads[i], NULL, run_thread, (void *)(i + 1)))
			return 1;
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	return 0;
}

int main(int argc, char **argv)
{
	static int (*const checks[])(int) = { abs, check_size };

	if (argc > 1)
		return run_threads(argv[1]);
	printf("%d\n", admit("plain", 7));
	printf("%d\n", admit(NULL, 7));
	printf("%d\n", admit(".hidden", 7));
	printf("%d\n", admit("large", 101));
	for (int command = 0; command < 6; command++)
		printf("%d\n", dispatch(command, -1));
	printf("%d\n", apply(checks, 5));
	printf("%ld\n", spread(1, 2, 3, 4, 5, 6, 7).third);
	return 0;
}
