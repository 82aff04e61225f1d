/* Failures whose cause lies behind a tail jump, behind pushed arguments, or in code that takes no probes. */
#include <arpa/inet.h>
#include <linux/bpf.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void)
{
	struct sockaddr_in nowhere = { AF_INET, htons(80), { inet_addr("10.99.0.1") }, { 0 } };
	union bpf_attr wide_key = { .map_type = BPF_MAP_TYPE_ARRAY, .key_size = 8, .value_size = 8, .max_entries = 1 };
	int stream = socket(AF_INET, SOCK_STREAM, 0), failures = 0;
	FILE *setting = fopen("/proc/sys/vm/swappiness", "w");

	prctl(PR_SET_NAME, "step-chased");
	failures += connect(stream, (struct sockaddr *)&nowhere, sizeof(nowhere)) < 0;
	failures += setting && write(fileno(setting), "300\n", 4) < 0;
	failures += execl("/run/no-such-program", "no-such-program", NULL) < 0;
	failures += syscall(SYS_bpf, BPF_MAP_CREATE, &wide_key, sizeof(wide_key)) < 0;
	prctl(PR_SET_NAME, "chased");
	return failures != 4;
}
