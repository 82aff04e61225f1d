/*
 * What each way of attaching tells about the call: its probe, its stack address and its caller. Each function tests
 * settings, so the verifier keeps only the case that the program is loaded for.
 */
#pragma once

#include "bpf/template.h"

/* The verifier refuses a load through a moved context pointer, which the compiler would make to merge two loads. */
#define saved_register(context, name)                                                                                  \
	({                                                                                                             \
		__u64 saved_ = ((struct saved_registers *)(context))->name;                                            \
		pin(saved_);                                                                                           \
		saved_;                                                                                                \
	})

/* An argument of a raw tracepoint or a trampoline. */
#define tracepoint_argument(context, index)                                                                            \
	({                                                                                                             \
		__u64 argument_ = ((__u64 *)(context))[index];                                                         \
		pin(argument_);                                                                                        \
		argument_;                                                                                             \
	})

static __always_inline __u32 syscall_probe_in_row(enum syscall_abi abi, __u64 number)
{
	/* The verifier has to see the bound on the very register that indexes. */
	pin(number);
	if (number > SYSCALL_NUMBERS)
		number = SYSCALL_NUMBERS;
	pin(number);
	return DATA(__u32, MAP_SYSCALLS)[SYSCALL_ROW(abi) + number];
}

/* The kernel too goes by the lower half of the register. */
static __always_inline __u32 syscall_probe(__u32 number)
{
	__u32 compat = syscall_probe_in_row(ABI_32, number), native;

	if (number - ILP32_SYSCALL_MARK < SYSCALL_NUMBERS)
		native = syscall_probe_in_row(ABI_ILP32, number - ILP32_SYSCALL_MARK);
	else
		native = syscall_probe_in_row(ABI_64, number);
	if (!(native | compat))
		return 0;
	return in_32_bit_syscall(bpf_get_current_task_btf()) ? compat : native;
}

/* 0 if the hit is none of ours. Not for the exit of a system call, by when an exec or sigreturn has changed its number.
 */
static __always_inline __u32 probe_of(void *context)
{
	if (SETTING(SET_CONTEXT) == CONTEXT_SYSCALL)
		return syscall_probe(tracepoint_argument(context, 1));
	return SETTING(SET_PROBE) ?: bpf_get_attach_cookie(context);
}

/* Two byte swaps make a number of a pointer, on which the verifier allows arithmetic. */
static __always_inline __u64 as_number(__u64 word)
{
	asm("%0 = be64 %0\n%0 = be64 %0" : "+r"(word));
	return word;
}

static __always_inline __u64 context_address(void *context)
{
	return as_number((__u64)context);
}

/* At a user function's entry or `ret`. A return probe, perhaps another tool's, may have replaced it since the entry. */
static __always_inline __u64 user_return_address(void *context)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	__u64 slot = saved_register(context, sp), address = 0;
	struct return_instance *instance =
		bpf_core_field_exists(task->utask) ? BPF_CORE_READ(task, utask, return_instances) : NULL;

	if (instance && BPF_CORE_READ(instance, stack) == slot)
		return BPF_CORE_READ(instance, orig_ret_vaddr);
	bpf_probe_read_user(&address, sizeof(address), (void *)slot);
	return address;
}

/* A program for the trampolines of many functions knows neither their addresses nor their prototypes. */
static __always_inline bool serves_many_trampolines(void)
{
	return SETTING(SET_CONTEXT) == CONTEXT_TRAMPOLINE && !SETTING(SET_PROBE);
}

static __always_inline __u64 digest_of_any_arguments(void *context)
{
	__u64 digest = 0;

#pragma unroll
	for (__u32 index = 0; index < DIGESTED_WORDS; index++) {
		__u64 word = 0;

		bpf_get_func_arg(context, index, &word);
		digest = digest * 0x61c88647 + word;
	}
	return digest;
}

/* A macro, since a setting's id has to be a constant. */
#define DIGEST_WORD(digest, context, word)                                                                             \
	(SETTING(SET_DIGESTED + (word)) ? (digest) * 0x61c88647 + as_number(tracepoint_argument(context, word))        \
					: (digest))

/*
 * The kernel skips a trampoline's program in an interrupt that has landed on it. If this takes one call's exit and
 * the next one's entry, only the arguments tell the remaining halves apart.
 */
static __always_inline __u64 argument_digest(void *context)
{
	__u64 digest = 0;

	/* After an exception has left a call, another function may reach a shared `ret` with the same stack pointer. */
	if (SETTING(SET_EXIT_ON_RET))
		return user_return_address(context);
	if (serves_many_trampolines())
		return digest_of_any_arguments(context);
	digest = DIGEST_WORD(digest, context, 0);
	digest = DIGEST_WORD(digest, context, 1);
	digest = DIGEST_WORD(digest, context, 2);
	digest = DIGEST_WORD(digest, context, 3);
	digest = DIGEST_WORD(digest, context, 4);
	digest = DIGEST_WORD(digest, context, 5);
	return digest;
}

static __always_inline __u64 current_goroutine(void)
{
	return read_kernel_word(as_number(bpf_task_pt_regs(bpf_get_current_task_btf())) +
				__builtin_offsetof(struct saved_registers, GOROUTINE_REGISTER));
}

/* A goroutine begins with the bounds of its stack. Only the distance from the upper one outlasts a move. */
static __always_inline __u64 goroutine_stack_address(void *context)
{
	__u64 top = 0;

	bpf_probe_read_user(&top, sizeof(top), (void *)current_goroutine() + sizeof(top));
	return saved_register(context, sp) - top;
}

/* The same at a call's entry and exit, and lower for a call inside it. */
static __always_inline __u64 stack_address_of(void *context, enum phase phase)
{
	if (SETTING(SET_GOROUTINES))
		return goroutine_stack_address(context);
	if (SETTING(SET_CONTEXT) == CONTEXT_REGISTERS || SETTING(SET_CONTEXT) == CONTEXT_USER)
		return saved_register(context, sp) -
		       (phase == PHASE_EXIT && !SETTING(SET_EXIT_ON_RET) ? RETURN_ADDRESS_SIZE : 0);
	if (SETTING(SET_SYSCALL_RECORD))
		return as_number(bpf_task_pt_regs(bpf_get_current_task_btf()));
	if (SETTING(SET_CONTEXT) == CONTEXT_SYSCALL)
		return tracepoint_argument(context, 0);
	return context_address(context);
}

/* Only newer function graph tracers save one. The registers then lie right below the slot that was returned through. */
static __always_inline bool exit_lacks_stack_pointer(void *context)
{
	return SETTING(SET_PAIR_BY_ORDER) &&
	       stack_address_of(context, PHASE_EXIT) != context_address(context) + sizeof(struct saved_registers);
}

/* Where the call returns to. Valid if the exit is hooked. */
static __always_inline __u64 caller_of(void *context, enum phase phase)
{
	__u64 return_slot, address, function;

	if (SETTING(SET_CONTEXT) == CONTEXT_REGISTERS)
		return phase == PHASE_EXIT ? saved_register(context, ip)
					   : read_kernel_word(saved_register(context, sp));
	if (SETTING(SET_CONTEXT) != CONTEXT_TRAMPOLINE)
		return 0;
	/* If the hook site is a call, its own return address comes first. */
	return_slot = stack_address_of(context, phase) + TRAMPOLINE_RETURN_OFFSET(bpf_get_func_arg_cnt(context));
	address = read_kernel_word(return_slot);
	function = serves_many_trampolines() ? bpf_get_func_ip(context) : SETTING(SET_FUNCTION);
	return address - function < HOOK_SITE_SPAN ? read_kernel_word(return_slot + RETURN_ADDRESS_SIZE) : address;
}
