/* Lists of targets, with the prefixes that bpftrace and libbpf give them. Each is the `apply` of a string_vec. */
#pragma once

#include "base/error.h"

must_check struct error *apply_kernel_functions(void *field, const char *list, struct arena *arena);
must_check struct error *apply_user_functions(void *field, const char *list, struct arena *arena);
must_check struct error *apply_syscall_names(void *field, const char *list, struct arena *arena);
must_check struct error *apply_tracepoints(void *field, const char *list, struct arena *arena);
must_check struct error *apply_raw_tracepoints(void *field, const char *list, struct arena *arena);
must_check struct error *apply_lsm_hooks(void *field, const char *list, struct arena *arena);
/* Of any kind. */
must_check struct error *apply_target_names(void *field, const char *list, struct arena *arena);
