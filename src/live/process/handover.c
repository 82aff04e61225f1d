#include "live/process/handover.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "live/attach/links.h"

static void close_all_but(const fd_vec *moved, int shared, int meeting)
{
	cleanup_vec u64_vec kept = { 0 };
	unsigned int first = 0;

	vec_each (descriptor, moved)
		vec_push(&kept, *descriptor);
	if (shared >= 0)
		vec_push(&kept, shared);
	vec_push(&kept, meeting);
	vec_sort(&kept, compare_u64);
	vec_each (descriptor, &kept) {
		for (; first < *descriptor; first++)
			close((int)first);
		first++;
	}
	closefrom((int)first);
}

/* Whoever closes the last copy of a link does the waiting, so neither goes on until the other has closed its own. */
static void meet(int socket)
{
	shutdown(socket, SHUT_WR);
	TEMP_FAILURE_RETRY(read(socket, &(char){ 0 }, 1));
	close(socket);
}

pid_t hand_over(fd_vec *moved, int shared)
{
	int ends[2];
	pid_t child;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return -1;
	child = fork();
	if (!child) {
		setsid();
		close_all_but(moved, shared, ends[1]);
		meet(ends[1]);
		return 0;
	}
	close(ends[1]);
	if (child > 0)
		close_after(moved, 0);
	meet(ends[0]);
	return child;
}
