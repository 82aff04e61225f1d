/* Throwaway programs and maps, which find out what the kernel can do. An int is a descriptor or a negative errno. */
#pragma once

#include <bpf/bpf.h>

#include "base/assembler.h"
#include "base/error.h"
#include "host/host.h"

/* A kernel function that only BPF's own test runs call, so that a probe on it disturbs nobody. */
#define QUIET_FUNCTION "bpf_fentry_test1"

/* `options` may be NULL. */
int feature_probe_load_code(enum bpf_prog_type type, const instruction_vec *code,
			    const struct bpf_prog_load_opts *options);
/* Finishes and frees `code`. */
int feature_probe_load(enum bpf_prog_type type, struct assembler *code, const struct bpf_prog_load_opts *options);
/* A program that does nothing. */
int feature_probe_load_idle(enum bpf_prog_type type, const struct bpf_prog_load_opts *options);
/* An idle program for kprobe.multi links. */
int feature_probe_load_kprobe_multi(void);
/* An array or a program array with one element. */
int feature_probe_map(enum bpf_map_type type, uint32_t value_size);
/* Runs a raw tracepoint program that can tail-call itself through `jumps`; `value` goes into `results` and back. */
int feature_probe_run(int program, int jumps, int results, void *value);

/* An idle fentry program for QUIET_FUNCTION. */
must_check struct error *feature_probe_load_fentry(struct host *host, int *program);

/* Whether tracing a BPF subprogram keeps the count that limits its tail calls. */

/*
 * Runs a private program that tail-calls itself from a subprogram, with and without a trampoline there.
 * NULL only if the kernel stopped it after as many rounds both times.
 */
must_check struct error *feature_probe_tail_call_count(void);
