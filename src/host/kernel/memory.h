/* Live kernel memory, text included, read by a BPF program that is test-run and never attached. */
#pragma once

#include "host/host.h"

/* The error's code is EFAULT if part of the range is not mapped. */
must_check struct error *kernel_read(struct host *host, uint64_t address, void *bytes, size_t size);
/*
 * Reads `size` bytes at each of `count` addresses into consecutive parts of `bytes`, hundreds per system call if
 * `size` is at most 64. An address that is not mapped is no error: its `readable` is false and its bytes are zero.
 */
must_check struct error *kernel_read_many(struct host *host, const uint64_t *addresses, size_t count, size_t size,
					  void *bytes, bool *readable);
void kernel_memory_close(struct kernel_memory *memory);
