/*
 * Pairs entries with exits through a stack of frames per task. Interrupts nest on the same stack, so every step
 * leaves it in a state in which another hook can push and pop.
 */
#pragma once

#include "bpf/context.h"

#define KERNEL_STACK_SIZE 16384
/* How many frames whose exits never came are looked past. */
#define LOST_EXITS_MAX 3

/* What the frames and the log of the current task are found by. */
static __always_inline __u64 task_key(void)
{
	return bpf_get_current_task() + (SETTING(SET_CONTEXT) == CONTEXT_USER ? USER_SIDE : 0);
}

static __always_inline struct frame *frame_find(__u64 task, __u32 depth)
{
	return bpf_map_lookup_elem(MAP(MAP_FRAMES), &(__u64){ task + depth });
}

static __always_inline struct frame *frame_at(__u64 task, struct frame *first, __u32 depth)
{
	return depth ? frame_find(task, depth) : first;
}

static __always_inline struct frame *frame_make(__u64 task, __u32 depth)
{
	struct frame *frame = frame_find(task, depth);

	if (frame)
		return frame;
	bpf_map_update_elem(MAP(MAP_FRAMES), &(__u64){ task + depth }, DATA(void, MAP_ZEROS), BPF_NOEXIST);
	return frame_find(task, depth);
}

/* Most tasks keep their first frame in an array, where finding it takes a tenth of a hash look-up. */
static __always_inline struct frame *home_of(__u64 task)
{
	return bpf_map_lookup_elem(MAP(MAP_HOMES), &(__u32){ task * 0x9e3779b97f4a7c15 >> (64 - FRAME_HOME_BITS) });
}

static __always_inline struct frame *first_frame_find(__u64 task)
{
	struct frame *home = home_of(task);

	return home && home->owner == task ? home : frame_find(task, 0);
}

static __always_inline struct frame *first_frame_make(__u64 task)
{
	struct frame *first = first_frame_find(task), *home;

	if (first)
		return first;
	home = home_of(task);
	if (home)
		__sync_val_compare_and_swap(&home->owner, 0, task);
	return home && home->owner == task ? home : frame_make(task, 0);
}

static __always_inline void first_frame_release(struct frame *first)
{
	first->depth = first->deepest = first->log_owner = first->stack_address = 0;
	keep_order();
	first->owner = 0;
}

/* A task keeps its first frame, so that most calls change nothing in the map. */
static __always_inline void frame_pop(__u64 task, struct frame *first, __u32 depth)
{
	keep_order();
	if (depth)
		bpf_map_delete_elem(MAP(MAP_FRAMES), &(__u64){ task + depth });
	else
		first->stack_address = 0;
	keep_order();
	first->depth = depth;
}

/* Whether a new call reuses the stack of an open one, which then has ended unseen. */
static __always_inline bool frame_is_dead(const struct frame *frame, __u32 probe, __u64 stack_address)
{
	if (frame->stack_address == stack_address)
		return frame->call.probe == probe; /* else it is a tail jump */
	return frame->stack_address / KERNEL_STACK_SIZE == stack_address / KERNEL_STACK_SIZE &&
	       frame->stack_address < stack_address;
}

/* NULL if there is no room; the exit then counts as unmatched. */
static __always_inline struct frame *frame_push(__u64 task, struct frame *first, __u32 probe, __u64 stack_address)
{
	struct frame *frame;
	__u32 depth;

	for (int i = 0; i < LOST_EXITS_MAX && first->depth; i++) {
		depth = first->depth - 1;
		frame = frame_at(task, first, depth);
		if (!frame || !frame_is_dead(frame, probe, stack_address))
			break;
		COUNT(unmatched, 1);
		frame_pop(task, first, depth);
	}
	depth = first->depth;
	if (depth >= FRAME_DEPTH_MAX)
		return NULL;
	if (first->log_owner > depth)
		first->log_owner = 0;
	first->depth = depth + 1;
	keep_order();
	frame = depth ? frame_make(task, depth) : first;
	if (!frame) {
		first->depth = depth;
		return NULL;
	}
	if (depth > first->deepest)
		first->deepest = depth;
	frame->call.probe = probe;
	keep_order();
	frame->stack_address = stack_address;
	return frame;
}

/*
 * The frame of the call that is ending, which is left on top for frame_pop(); NULL if its entry was not seen.
 * `probe` is 0 if it is not known.
 */
static __always_inline struct frame *frame_match(__u64 task, struct frame *first, __u32 probe, __u64 stack_address)
{
	__u32 depth = first->depth;

	for (__u32 skipped = 0; skipped <= LOST_EXITS_MAX && skipped < depth; skipped++) {
		struct frame *frame = frame_at(task, first, depth - 1 - skipped);

		if (!frame || (probe && frame->call.probe != probe))
			continue;
		if (frame->stack_address != stack_address && !SETTING(SET_PAIR_BY_ORDER))
			continue;
		if (first->depth != depth - skipped) {
			COUNT(unmatched, first->depth - (depth - skipped));
			first->depth = depth - skipped;
		}
		return frame;
	}
	return NULL;
}
