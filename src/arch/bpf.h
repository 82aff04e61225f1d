/*
 * What the BPF templates know about the architecture. Its header defines struct saved_registers, with the members ip,
 * sp, fp and flags; struct thread_info; and the macros that arch/x86/bpf.h describes. Only bpf/kernel.h includes this.
 */
#pragma once

#include "arch/x86/bpf.h"
