/* Prints the BPF programs and links, and the kprobe and uprobe events, that exist in the kernel. */
#include <errno.h>
#include <linux/bpf.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

static unsigned int next_id(enum bpf_cmd command, unsigned int after)
{
	union bpf_attr attr = { .start_id = after };

	return syscall(SYS_bpf, command, &attr, offsetof(union bpf_attr, open_flags)) ? 0 : attr.next_id;
}

static void print_ids(const char *kind, enum bpf_cmd command)
{
	/* The kernel frees some objects a grace period after their last user has gone. */
	for (int tries = 0; tries < 100 && next_id(command, 0); tries++)
		usleep(50000);
	for (unsigned int id = next_id(command, 0); id; id = next_id(command, id))
		printf("BPF %s %u\n", kind, id);
}

int main(void)
{
	FILE *events = fopen("/sys/kernel/tracing/dynamic_events", "r");

	/* Under lockdown, nobody can read these events or make one. */
	if (!events && errno != EPERM) {
		perror("dynamic_events");
		return 1;
	}
	print_ids("program", BPF_PROG_GET_NEXT_ID);
	print_ids("link", BPF_LINK_GET_NEXT_ID);
	if (!events)
		return 0;
	for (int c = getc(events); c != EOF; c = getc(events))
		putchar(c);
	return fclose(events) != 0;
}
