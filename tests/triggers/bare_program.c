/* bare_program PATH: pins a program named `bare`, which has no BTF, at PATH. */
#include <linux/bpf.h>
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	const struct bpf_insn code[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K }, { .code = BPF_JMP | BPF_EXIT } };
	static union bpf_attr load, pin;

	if (argc != 2)
		return 2;
	load.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
	load.insns = (uintptr_t)code;
	load.insn_cnt = 2;
	load.license = (uintptr_t)"Dual MIT/GPL";
	memcpy(load.prog_name, "bare", sizeof("bare"));
	pin.bpf_fd = syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));
	pin.pathname = (uintptr_t)argv[1];
	return syscall(SYS_bpf, BPF_OBJ_PIN, &pin, sizeof(pin)) != 0;
}
