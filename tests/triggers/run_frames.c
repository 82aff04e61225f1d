/* run_frames PIN ROUNDS PAUSE_MS FILE...: runs a pinned BPF program on each file's frame, and prints the verdicts. */
#include <fcntl.h>
#include <linux/bpf.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static int run_frame(int program, const char *path)
{
	char frame[2048];
	int file = open(path, O_RDONLY);
	ssize_t size = read(file, frame, sizeof(frame));
	union bpf_attr run = { .test = { .prog_fd = program, .data_size_in = size, .data_in = (uintptr_t)frame } };

	close(file);
	if (size < 0 || syscall(SYS_bpf, BPF_PROG_TEST_RUN, &run, sizeof(run))) {
		perror(path);
		exit(1);
	}
	return (int)run.test.retval;
}

int main(int argc, char **argv)
{
	union bpf_attr pin = { .pathname = (uintptr_t)argv[1] };
	int program = argc > 4 ? (int)syscall(SYS_bpf, BPF_OBJ_GET, &pin, sizeof(pin)) : -1;

	for (long round = 0; program >= 0 && round < strtol(argv[2], NULL, 10); round++) {
		for (int i = 4; i < argc; i++) {
			printf("%d\n", run_frame(program, argv[i]));
			usleep(1000 * strtol(argv[3], NULL, 10));
		}
	}
	return program < 0;
}
