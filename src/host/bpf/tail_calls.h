/* Which BPF programs make tail calls, and which are their targets. */
#pragma once

#include <linux/bpf.h>

#include "base/error.h"
#include "base/vec.h"

/* `info` is that of program `fd`. Where the kernel hides its instructions, using a tail-call map counts. */
bool makes_tail_calls(int fd, const struct bpf_prog_info *info);
/* Appends the id of the program in each used slot of every tail-call map. */
must_check struct error *tail_call_targets(u64_vec *ids);
