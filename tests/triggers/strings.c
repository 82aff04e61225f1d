/* Opens four awkward paths, which the directory descriptors 101 to 104 tell apart, under an awkward name. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The mapping is never touched, so its page is not resident until the kernel reads it. */
static const char *not_resident(void)
{
	static const char path[] = "/not/resident";
	int file = memfd_create("path", 0);

	if (write(file, path, sizeof(path)) < 0)
		return NULL;
	return mmap(NULL, sizeof(path), PROT_READ, MAP_PRIVATE, file, 0);
}

int main(void)
{
	const char *paths[] = { "/no/such/file", not_resident(), (const char *)8, "/a\"b\\c\n\033[31m\xff\xc3\xa9" };

	prctl(PR_SET_NAME, "odd\033[1m\n\xfe");
	for (int i = 0; i < 4; i++)
		syscall(SYS_openat, 101 + i, paths[i], O_RDONLY, 0);
	return 0;
}
