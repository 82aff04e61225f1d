/* A library for client.c. */
#include <errno.h>

int limit = 100;

int check_limit(int size)
{
	if (size > limit) { /* decides: limit */
		errno = EFBIG;
		return -1;
	}
	return size % 3 ? 0 : -3;
}
