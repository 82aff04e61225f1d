/*
 * A task that is preempted inside a hook, or while it has switched hooks off, makes the kernel skip them for every
 * task that runs on that CPU meanwhile. If one call's exit and the next one's entry are skipped, the remaining halves
 * look like one call. So each task counts such spells, and a call that spans the end of one is not believed.
 */
#pragma once

#include "bpf/frames.h"

static __always_inline __u32 blind_spells_of(const struct open_frame *first)
{
	if (SETTING(SET_BLINDED_BY) == BLINDED_BY_BUSY_CPU)
		return first->spells_on_busy_cpu;
	return SETTING(SET_BLINDED_BY) == BLINDED_BY_OWN_PROGRAM ? first->spells_beside_pinned : 0;
}

/* Whoever blinds a task waits for the CPU, so a spell lasts from one switch to the next. */
static __always_inline void blind_spell_end(void)
{
	struct cpu_slot *slot = this_cpu_slot();
	bool is_busy = (__u32)read_kernel_word(slot->bpf_busy_address), was_busy = slot->was_busy;
	bool is_pinned = bpf_get_current_task_btf()->migration_disabled;
	bool others_are_pinned =
		slot->pinned_tasks_address && (__u32)read_kernel_word(slot->pinned_tasks_address) > is_pinned;
	struct open_frame *first;

	slot->was_busy = is_busy;
	if (!(is_busy && was_busy) && !others_are_pinned)
		return;
	first = first_frame_find(bpf_get_current_task());
	if (!first)
		return;
	first->spells_on_busy_cpu += is_busy && was_busy;
	first->spells_beside_pinned += others_are_pinned;
}
