/* Whether tracing a BPF subprogram keeps the count that limits its tail calls. */
#pragma once

#include "base/error.h"

/*
 * Runs a private program that tail-calls itself from a subprogram, with and without a trampoline there.
 * NULL only if the kernel stopped it after as many rounds both times.
 */
must_check struct error *feature_probe_tail_call_count(void);
