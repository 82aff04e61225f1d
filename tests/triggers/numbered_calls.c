/* Makes a system call for each number that it is given, with -1 as every argument, and prints the result. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int count, char **words)
{
	for (int i = 1; i < count; i++) {
		long result = syscall(strtol(words[i], NULL, 0), -1L, -1L, -1L, -1L, -1L, -1L);

		fprintf(stderr, "result %ld\n", result < 0 ? -errno : result);
	}
	return 0;
}
