/* Calls getppid() through known frames: in the program, in a child, in a library, and after an exec. */
#include <dlfcn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#define OPAQUE __attribute__((noipa))

typedef enum {
	SMALL,
	LARGE = 7
} size_class;

struct point {
	int x;
	unsigned int low : 3, high : 5;
	short grid[2][3];
	struct point *next;
};

OPAQUE int inner(const struct point *p, size_class size, const char *label)
{
	int parent = getppid(); /* in inner */

	fprintf(stderr, "returns to %p\n", __builtin_return_address(0));
	return parent > 0 ? p->x : (int)size + *label;
}

#ifndef ROOM
#define ROOM 16
#endif

OPAQUE int outer(int x)
{
	volatile char room[ROOM];
	struct point point = { x, 5, 17, { { 1, 2, 3 }, { 4, 5, 6 } }, &point };

	room[0] = 1;
	return inner(&point, LARGE, "corner") + room[0]; /* in outer */
}

int main(int count, char **words)
{
	int (*in_library)(int);

	outer(1); /* in main */
	if (count < 3)
		return 0;
	if (!fork())
		_exit(outer(2));
	wait(NULL);
	in_library = dlsym(dlopen(words[1], RTLD_NOW), "outer");
	in_library(3);
	return execv(words[2], words + 2);
}
