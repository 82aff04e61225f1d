/* The programs that host/kernel/memory.c test-runs. They name no kernel type, so nothing has to relocate them. */
#include "abi/kernel_window.h"
#include "bpf/template.h"

/* Copies `size` bytes at `address`, and returns the helper's status. */
SEC("raw_tp") int read_piece(void)
{
	struct kernel_window *window = DATA(struct kernel_window, 0);
	__u64 size = window->size;

	pin(size);
	if (size > PIECE_MAX)
		return -E2BIG;
	return bpf_probe_read_kernel(window->bytes, size, (const void *)window->address);
}

/* Copies `size` bytes for each of the first `count` items. */
SEC("raw_tp") int read_batch(void)
{
	struct kernel_window *window = DATA(struct kernel_window, 0);
	struct batch_item *item = window->items;
	__u64 count = window->count;

	for (__u64 done = 0; done < BATCH_MAX; done++, item++) {
		/* Read and checked each time, since Linux 6.1 does not know the bounds of a copy on the stack. */
		__u64 size = *(volatile __u32 *)&window->size;

		pin(done);
		if (done >= count)
			break;
		pin(size);
		if (size > BATCH_ITEM_MAX)
			return -E2BIG;
		item->status = bpf_probe_read_kernel(item->bytes, size, (const void *)item->address);
	}
	return 0;
}
