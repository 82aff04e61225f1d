/* How a template names what the loader fills in. See abi/hook.h. */
#pragma once

#include "abi/hook.h"
#include "bpf/kernel.h"

#define TEMPLATE SEC("lbrtrace")

/* Volatile, so that it is loaded where it is used, and not kept on the stack where prune_program() loses sight of it.
 */
#define MARKED(mark, id)                                                                                               \
	({                                                                                                             \
		__u64 marked_;                                                                                         \
		asm volatile("%0 = %1 ll" : "=r"(marked_) : "i"((__u64)(mark) << 32 | (id)));                          \
		marked_;                                                                                               \
	})
#define SETTING(id) MARKED(MARK_SETTING, id)
#define MAP(id) ((void *)MARKED(MARK_MAP, id))
#define DATA(type, id) ((type *)MARKED(MARK_DATA, id))
#define GENERATED(id, first, second)                                                                                   \
	(((long (*)(__u64, __u64))(GENERATED_HELPER_BASE + (id)))((__u64)(first), (__u64)(second)))

#define STATE DATA(volatile struct shared_state, MAP_STATE)
#define IS_SWITCHED_ON (*DATA(volatile __u32, MAP_SWITCH))
#define IS_ARMED (STATE->armed && IS_SWITCHED_ON)
#define COUNT(counter, amount) ((void)__sync_fetch_and_add(&STATE->counter, amount))

/* Keeps the compiler from moving memory accesses, which an interrupting hook could observe. */
#define keep_order() asm volatile("" ::: "memory")
/* Keeps the compiler from checking a bound on one copy of a value and then using another. */
#define pin(value) asm volatile("" : "+r"(value))

static __always_inline struct cpu_slot *this_cpu_slot(void)
{
	/* A mask, since a comparison would spend an LBR entry. */
	__u64 cpu = bpf_get_smp_processor_id() & SETTING(SET_CPU_MASK);

	return DATA(struct cpu_slot, MAP_CPUS) + cpu;
}
