/* 1,000 reads of ./data: 990 of its first page, which is cached, and 10 of pages that are not. */
#include <err.h>
#include <fcntl.h>
#include <unistd.h>

int main(void)
{
	char page[4096];
	int data = open("data", O_RDONLY);

	if (data < 0 || posix_fadvise(data, 0, 0, POSIX_FADV_RANDOM) ||
	    posix_fadvise(data, 1 << 20, 0, POSIX_FADV_DONTNEED))
		err(1, "data");
	for (off_t i = 1; i <= 1000; i++)
		if (pread(data, page, sizeof(page), i % 100 ? 0 : i / 100 << 20) != sizeof(page))
			err(1, "data");
	return 0;
}
