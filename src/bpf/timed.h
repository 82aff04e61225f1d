/* For `why --slower-than`: which tasks are inside a timed call, so that other hooks report only those. */
#pragma once

#include "bpf/frames.h"

static __always_inline void timed_call_begin(const struct open_frame *frame)
{
	if (SETTING(SET_TIMES_CALLS) && !frame->position)
		bpf_map_update_elem(MAP(MAP_TIMED), &(__u64){ bpf_get_current_task() }, &(__u32){ 1 }, BPF_ANY);
}

/* False for a quick call beyond those that the reader has asked for, which might crowd out a slow one. */
static __always_inline bool timed_call_end(struct open_frame *frame)
{
	if (!SETTING(SET_TIMES_CALLS))
		return true;
	if (!frame->position) {
		bpf_map_delete_elem(MAP(MAP_TIMED), &(__u64){ bpf_get_current_task() });
		frame->call.flags |= CALL_IS_OUTERMOST;
	}
	return frame->call.duration_ns > STATE->quick_ns || __sync_fetch_and_add(&STATE->quick_calls_wanted, -1) > 0;
}
