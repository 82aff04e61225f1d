/* Live kernel text as it runs, with alternatives and jump labels patched in, but without anyone's kprobes. */
#pragma once

#include "host/host.h"

must_check struct error *kernel_text_read(struct host *host, uint64_t address, uint8_t *bytes, size_t size);
void kprobe_sites_close(struct kprobe_sites *sites);
