/* spread COUNT: that many calls of lseek() on the closed descriptor 999, with offsets of both signs and all sizes. */
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	long count = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
	uint64_t state = 1;

	for (long i = 0; i < count; i++) {
		off_t size;

		state = state * 6364136223846793005 + 1442695040888963407;
		size = (off_t)(state >> 24 >> i % 41);
		lseek(999, i % 5 ? size : -size, (int)(i % 3));
	}
	return 0;
}
