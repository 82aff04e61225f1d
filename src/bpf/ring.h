/* The way out of the kernel. */
#pragma once

#include "bpf/template.h"

/* The reader polls, and is woken early only when the buffer fills. */
static __always_inline bool ring_write(void *record, __u64 size)
{
	__u64 wake = BPF_RB_NO_WAKEUP;

	if (STATE->reader_asleep && bpf_ringbuf_query(MAP(MAP_EVENTS), BPF_RB_AVAIL_DATA) > SETTING(SET_WAKE_BYTES)) {
		STATE->reader_asleep = 0;
		wake = BPF_RB_FORCE_WAKEUP;
	}
	return !bpf_ringbuf_output(MAP(MAP_EVENTS), record, size, wake);
}
