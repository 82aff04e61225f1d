/* hold_program PATH: keeps the pinned program open. Prints its pid once it does, and sleeps on in the background. */
#include <linux/bpf.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	static union bpf_attr get;
	pid_t holder;

	if (argc != 2)
		return 2;
	get.pathname = (uintptr_t)argv[1];
	if (syscall(SYS_bpf, BPF_OBJ_GET, &get, sizeof(get)) < 0)
		return 1;
	holder = fork();
	if (holder)
		return holder < 0 || printf("%d\n", holder) < 0;
	close(STDOUT_FILENO);
	return pause();
}
