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
	if (SETTING(SET_GOROUTINES))
		return current_goroutine() + (bpf_get_current_pid_tgid() >> 32) * 0x9e3779b97f4a7c15;
	return bpf_get_current_task() + (SETTING(SET_CONTEXT) == CONTEXT_USER ? USER_SIDE : 0);
}

static __always_inline struct open_frame *frame_find(__u64 task, __u32 depth)
{
	return bpf_map_lookup_elem(MAP(MAP_FRAMES), &(__u64){ task + depth });
}

static __always_inline struct open_frame *frame_at(__u64 task, struct open_frame *first, __u32 depth)
{
	return depth ? frame_find(task, depth) : first;
}

static __always_inline struct open_frame *frame_make(__u64 task, __u32 depth)
{
	bpf_map_update_elem(MAP(MAP_FRAMES), &(__u64){ task + depth }, DATA(void, MAP_ZEROS), BPF_NOEXIST);
	return frame_find(task, depth);
}

/* Most tasks keep their first frame in an array, where finding it takes a tenth of a hash look-up. */
static __always_inline struct open_frame *home_of(__u64 task)
{
	return bpf_map_lookup_elem(MAP(MAP_HOMES), &(__u32){ task * 0x9e3779b97f4a7c15 >> (64 - FRAME_HOME_BITS) });
}

static __always_inline struct open_frame *first_frame_find(__u64 task)
{
	struct open_frame *home = home_of(task);

	return home && home->owner == task ? home : frame_find(task, 0);
}

static __always_inline struct open_frame *first_frame_make(__u64 task)
{
	struct open_frame *first = first_frame_find(task), *home;

	if (first)
		return first;
	home = home_of(task);
	if (home)
		__sync_val_compare_and_swap(&home->owner, 0, task);
	return home && home->owner == task ? home : frame_make(task, 0);
}

static __always_inline void first_frame_release(struct open_frame *first)
{
	first->depth = first->deepest = first->log_owner = first->frameless = first->stack_address = 0;
	keep_order();
	first->owner = 0;
}

/* Gives up all frames but the lowest `kept`. They stay in the map until their places are needed. */
static __always_inline void frames_abandon(struct open_frame *first, __u32 kept)
{
	__u32 depth = first->depth;

	if (depth <= kept)
		return;
	first->depth = kept;
	COUNT(unmatched, depth - kept);
}

/* A task keeps its first frame, so that most calls change nothing in the map. */
static __always_inline void frame_pop(__u64 task, struct open_frame *first, __u32 depth)
{
	keep_order();
	if (depth)
		bpf_map_delete_elem(MAP(MAP_FRAMES), &(__u64){ task + depth });
	else
		first->stack_address = 0;
	keep_order();
	/* The kernel skips the exit of a call that interrupts this hook. */
	frames_abandon(first, depth + 1);
	first->depth = depth;
}

static __always_inline bool on_same_stack(__u64 address, __u64 other)
{
	return address / KERNEL_STACK_SIZE == other / KERNEL_STACK_SIZE;
}

/* Whether the task is back on its own stack, and the frame is from an interrupt's. Debug kernels double the size. */
static __always_inline bool interrupt_is_over(const struct open_frame *frame, __u64 stack_address)
{
	__u64 own_stack;

	if (SETTING(SET_CONTEXT) == CONTEXT_USER || !frame->stack_address)
		return false;
	own_stack = as_number((__u64)bpf_get_current_task_btf()->stack);
	return stack_address - own_stack < KERNEL_STACK_SIZE &&
	       frame->stack_address - own_stack >= 2 * KERNEL_STACK_SIZE;
}

/* Whether a call that begins shows that an open one has ended unseen. */
static __always_inline bool frame_is_dead(const struct open_frame *frame, __u32 probe, __u64 stack_address)
{
	if (frame->stack_address == stack_address)
		return frame->call.probe == probe; /* else it is a tail jump */
	if (on_same_stack(frame->stack_address, stack_address))
		return frame->stack_address < stack_address;
	return interrupt_is_over(frame, stack_address);
}

/* `probe` is that of the call that begins, or 0. */
static __always_inline void frames_drop_dead(__u64 task, struct open_frame *first, __u32 probe, __u64 stack_address)
{
	for (int i = 0; i < LOST_EXITS_MAX; i++) {
		__u32 depth = first->depth;
		struct open_frame *frame = depth ? frame_at(task, first, depth - 1) : NULL;

		if (!frame || !frame_is_dead(frame, probe, stack_address))
			return;
		COUNT(unmatched, 1);
		first->frameless = 0;
		frame_pop(task, first, depth - 1);
	}
	/* However many more there are, they end with the outermost. */
	if (first->depth && frame_is_dead(first, probe, stack_address)) {
		frames_abandon(first, 1);
		COUNT(unmatched, 1);
		frame_pop(task, first, 0);
	}
}

static __always_inline struct open_frame *frame_reserve(__u64 task, struct open_frame *first)
{
	__u32 depth = first->depth;
	struct open_frame *frame;

	if (depth >= FRAME_DEPTH_MAX || (SETTING(SET_PAIR_BY_ORDER) && first->frameless))
		return NULL;
	if (first->log_owner > depth)
		first->log_owner = 0;
	/* An interrupt must not find an abandoned frame in the place that is being taken. */
	if (depth && frame_find(task, depth))
		bpf_map_delete_elem(MAP(MAP_FRAMES), &(__u64){ task + depth });
	first->depth = depth + 1;
	keep_order();
	frame = depth ? frame_make(task, depth) : first;
	if (!frame) {
		first->depth = depth;
		return NULL;
	}
	frame->position = depth;
	if (depth > first->deepest)
		first->deepest = depth;
	return frame;
}

/* NULL if there is no room; the exit then counts as unmatched. */
static __always_inline struct open_frame *frame_push(__u64 task, struct open_frame *first, __u32 probe,
						     __u64 stack_address)
{
	struct open_frame *frame = first;

	if (__builtin_expect(!first->depth, 1)) {
		first->log_owner = 0;
		first->depth = 1;
		keep_order();
	} else {
		frames_drop_dead(task, first, probe, stack_address);
		frame = frame_reserve(task, first);
	}
	if (!frame) {
		if (SETTING(SET_PAIR_BY_ORDER))
			first->frameless++;
		return NULL;
	}
	frame->call.probe = probe;
	keep_order();
	frame->stack_address = stack_address;
	return frame;
}

/*
 * The frame of the call that is ending; NULL if its entry was not seen.
 * `probe` is 0 if it is not known.
 */
static __always_inline struct open_frame *frame_match(__u64 task, struct open_frame *first, __u32 probe,
						      __u64 stack_address, bool by_order)
{
	__u32 open = first->depth;

	if (SETTING(SET_PAIR_BY_ORDER) && first->frameless) {
		first->frameless = by_order ? first->frameless - 1 : 0;
		if (by_order)
			return NULL;
	}
	if (__builtin_expect(open == 1 && first->stack_address == stack_address, 1))
		return !probe || first->call.probe == probe ? first : NULL;
	for (__u32 skipped = 0; skipped <= LOST_EXITS_MAX && skipped < open; skipped++) {
		struct open_frame *frame = frame_at(task, first, open - 1 - skipped);

		if (!frame)
			continue;
		if (frame->stack_address != stack_address && !by_order) {
			/* That is a caller's, and whatever matches below it is from an earlier call. */
			if (frame->stack_address > stack_address && on_same_stack(frame->stack_address, stack_address))
				break;
			/* The function graph tracer hooks no returns beyond some depth, so many can be lost. */
			if (SETTING(SET_PAIR_BY_ORDER) && on_same_stack(frame->stack_address, stack_address))
				frames_abandon(first, open - 1 - skipped);
			continue;
		}
		if (probe && frame->call.probe != probe)
			continue;
		frames_abandon(first, open - skipped);
		return frame;
	}
	return NULL;
}
