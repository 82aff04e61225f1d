/* flood COUNT: that many calls of umask(), each with its own number as the mask. 0 never stops. */
#include <stdlib.h>
#include <sys/stat.h>

int main(int argc, char **argv)
{
	long count = argc > 1 ? strtol(argv[1], NULL, 10) : 1;

	for (long i = 0; i < count || !count; i++)
		umask(i);
	return 0;
}
