/*
 * --tree: gives each call inside a wanted call of a root its place in that call's tree. Calls are numbered as they
 * begin, so the reader can nest them, and can tell exactly where one is missing.
 */
#pragma once

#include "bpf/frames.h"
#include "bpf/report.h"

static __always_inline __u32 interrupts_being_served(void)
{
	return read_kernel_word(this_cpu_slot()->preempt_count_address) & SETTING(SET_INTERRUPT_BITS);
}

/* The frame below the one at `position`, if it is in a tree and a call that begins now is not an interrupt's. */
static __always_inline struct open_frame *tree_parent(__u64 task, struct open_frame *first, __u32 position)
{
	struct open_frame *parent = position ? frame_at(task, first, position - 1) : NULL;

	return parent && parent->place.tree && parent->interrupts == interrupts_being_served() ? parent : NULL;
}

/* Leaves the frame's number 0 if the call is too deep to be shown. It still leads to those that --follow names. */
static __always_inline bool tree_join(__u64 task, struct open_frame *first, struct open_frame *frame)
{
	struct open_frame *parent = tree_parent(task, first, frame->position);
	struct open_frame *top = parent ? frame_at(task, first, parent->top_position) : NULL;

	frame->place = (struct tree_place){ 0 };
	if (!parent || !top)
		return false;
	frame->interrupts = parent->interrupts;
	frame->top_position = parent->top_position;
	frame->place.tree = parent->place.tree;
	if (parent->place.levels_left)
		frame->place.levels_left = parent->place.levels_left - 1;
	if (parent->place.levels_left || SETTING(SET_TREE_ROLE) != TREE_CALLEE)
		frame->place.number = ++top->place.last;
	return true;
}

/* For a call that found no frame: its number stays unused, which shows as a missing call. */
static __always_inline void tree_skip(__u64 task, struct open_frame *first)
{
	struct open_frame *parent = tree_parent(task, first, first->depth);
	struct open_frame *top = parent ? frame_at(task, first, parent->top_position) : NULL;

	if (top)
		top->place.last++;
}

/* Takes what the generated code gave. Returns the payload's size, or 0 if the call is not wanted for its own sake. */
static __always_inline __u64 tree_enter_root(__u64 task, struct open_frame *first, struct open_frame *frame,
					     __u64 examined)
{
	bool is_inside = tree_join(task, first, frame);

	if (!examined || examined & EXAMINED_UNWANTED) {
		if (is_inside)
			frame->call.time_ns = bpf_ktime_get_ns();
		return 0;
	}
	frame->place.levels_left = SETTING(SET_TREE_DEPTH);
	if (!is_inside) {
		frame->interrupts = interrupts_being_served();
		frame->top_position = frame->position;
		frame->place.tree = __sync_fetch_and_add(&STATE->trees_begun, 1) + 1;
	}
	return examined;
}

/* Puts the place of a call that is ending after its payload. */
static __always_inline void tree_append_place(__u64 task, struct open_frame *first, struct open_frame *frame,
					      __u64 payload_size)
{
	const struct open_frame *top = frame_at(task, first, frame->top_position);

	frame->place.last = top ? top->place.last : frame->place.number;
	*(struct tree_place *)((void *)(&frame->call + 1) + payload_size) = frame->place;
}

/* `call` has its duration and its place. Not being an event, it has no stack or path, and counts toward no limit. */
static __always_inline void report_callee(void *context, struct call_record *call, __u64 payload_size)
{
	struct scratch *scratch = scratch_claim();
	__u64 size = sizeof(*call) + payload_size + sizeof(struct tree_place);

	if (!scratch) {
		COUNT(lost, 1);
		return;
	}
	bpf_probe_read_kernel(&scratch->call, size, call);
	scratch->call.type = RECORD_CALLEE;
	scratch->call.phase = PHASE_EXIT;
	scratch->call.flags = CALL_HAS_DURATION | CALL_IN_TREE;
	scratch->call.time_ns += call->duration_ns;
	scratch->call.caller = caller_of(context, PHASE_EXIT);
	if (!ring_write(&scratch->call, size))
		COUNT(lost, 1);
	scratch_release(scratch);
}

/*
 * As tree_enter_root(). A root inside another is a callee too. An outermost one that turns out not to be wanted says
 * so, and the reader can let go of its callees.
 */
static __always_inline __u64 tree_leave_root(void *context, __u64 task, struct open_frame *first,
					     struct open_frame *frame, __u64 examined)
{
	__u64 payload_size = examined & ~EXAMINED_UNWANTED;
	bool is_wanted = frame->payload_size && !(examined & EXAMINED_UNWANTED);

	if (!payload_size)
		return 0;
	tree_append_place(task, first, frame, payload_size);
	if (frame->place.number || (!is_wanted && frame->place.last))
		report_callee(context, &frame->call, payload_size);
	return is_wanted ? payload_size : 0;
}
