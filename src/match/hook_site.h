/* Whether code can take a hook. */
#pragma once

#include "host/host.h"

#define HOOK_SITE_SIZE 5
/* This much of a function holds its site. */
#define PROLOGUE_SIZE 16

/* The offset after the five bytes that the compiler leaves for ftrace at a function's start; 0 if there are none. */
size_t hook_site_end(const uint8_t *code, size_t size);
/* Whether those bytes are there, and still the no-op. */
bool hook_site_is_idle(const uint8_t *code, size_t size);
/* Whether the kernel function that starts with `code` has such a site, by ftrace's own table if that can be read. */
bool has_hook_site(struct host *host, uint64_t start, const uint8_t *code, size_t size);
/* Whether a uprobe on the instruction that `code` starts with works. */
bool uprobe_can_step(const uint8_t *code, size_t size);
