/* Calls the functions of tests/rig/specimen/operands.c, from a second thread on the last CPU, as user 1234. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <unistd.h>

static void *call(void *file)
{
	return write(*(int *)file, "1", 1) == 1 ? NULL : file;
}

int main(void)
{
	int file = open("/sys/module/lbr_specimen/parameters/examine", O_WRONLY);
	cpu_set_t last = { 0 };
	pthread_t thread;
	void *failure;

	CPU_SET(sysconf(_SC_NPROCESSORS_ONLN) - 1, &last);
	return sched_setaffinity(0, sizeof(last), &last) || setuid(1234) ||
	       pthread_create(&thread, NULL, call, &file) || pthread_join(thread, &failure) || failure;
}
