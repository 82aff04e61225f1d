/* map_reader: reads a large BPF map until it is killed. The kernel skips kprobe programs on its CPU during each read.
 */
#include <err.h>
#include <linux/bpf.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void)
{
	static char value[1 << 20];
	union bpf_attr shape = {
		.map_type = BPF_MAP_TYPE_ARRAY, .key_size = 4, .value_size = sizeof(value), .max_entries = 1
	};
	uint32_t key = 0;
	union bpf_attr look_up = { .map_fd = syscall(SYS_bpf, BPF_MAP_CREATE, &shape, sizeof(shape)),
				   .key = (uintptr_t)&key,
				   .value = (uintptr_t)value };

	while (!syscall(SYS_bpf, BPF_MAP_LOOKUP_ELEM, &look_up, sizeof(look_up)))
		;
	err(1, "bpf");
}
