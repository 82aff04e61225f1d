/*
 * flood COUNT [FILE]: that many calls of umask(), each with its own number as the mask. 0 never stops.
 * FILE shows, as 8 bytes, how many have returned.
 */
#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static long *counter_in(const char *path)
{
	int file = open(path, O_RDWR | O_CREAT, 0600);
	long *counter = MAP_FAILED;

	if (file >= 0 && !ftruncate(file, sizeof(*counter)))
		counter = mmap(NULL, sizeof(*counter), PROT_WRITE, MAP_SHARED, file, 0);
	if (counter == MAP_FAILED)
		err(1, "%s", path);
	return counter;
}

int main(int argc, char **argv)
{
	long count = argc > 1 ? strtol(argv[1], NULL, 10) : 1, unseen;
	volatile long *returned = argc > 2 ? counter_in(argv[2]) : &unseen;

	for (long i = 0; i < count || !count; i++) {
		umask(i);
		*returned = i + 1;
	}
	return 0;
}
