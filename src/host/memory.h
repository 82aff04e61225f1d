/* Live kernel memory, text included, read by a BPF program that is test-run and never attached. */
#pragma once

#include "host/host.h"

must_check struct error *kernel_read(struct host *host, uint64_t address, void *bytes, size_t size);
void kernel_memory_close(struct kernel_memory *memory);
