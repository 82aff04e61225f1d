/* How the running kernel preempts and counts its interrupts, found by asking and trying. */
#pragma once

#include "host/host.h"

/* Whether it now preempts a task at any place in kernel code. True too if that cannot be told. */
bool kernel_preempts(struct host *host);
/* Whether such a kernel does so inside the programs of raw tracepoints. True too if that cannot be told. */
bool raw_tracepoints_are_preemptible(struct host *host);
/* The bits of the preemption count that are set in an NMI, in a hard interrupt, or while serving a soft one. */
must_check struct error *preempt_count_interrupt_bits(struct host *host, uint32_t *bits);
