/* x86-64 for the BPF templates. See arch/bpf.h. */
#pragma once

#include <asm/unistd.h>

/* Part of the ptrace ABI, so not relocated. */
struct saved_registers {
	__u64 r15, r14, r13, r12, fp, bx, r11, r10, r9, r8, ax, cx, dx, si, di, orig_ax, ip, cs, flags, sp, ss;
};

struct thread_info {
	__u32 status;
} relocatable;

/* In thread_info.status: the current system call is a 32-bit one. */
#define TS_COMPAT 2

#define in_32_bit_syscall(task) ((task)->thread_info.status & TS_COMPAT)
/* What x32 tasks add to the number of a system call. */
#define ILP32_SYSCALL_MARK __X32_SYSCALL_BIT

/* What a call leaves on the stack. */
#define RETURN_ADDRESS_SIZE 8
/* A kprobe's saved instruction pointer is past its breakpoint. */
#define KPROBE_IP_OFFSET 1
/* A function's hook site lies this close to its start. */
#define HOOK_SITE_SPAN 16
/* Above a trampoline's arguments lie the result, the saved frame pointer and then the first return address. */
#define TRAMPOLINE_RETURN_OFFSET(argument_words) (8 * (__u64)((argument_words) + 2))
/* Where Go keeps the current goroutine. */
#define GOROUTINE_REGISTER r14
