/*
 * The bpf() calls that much of lbrtrace makes, and those that the oldest supported libbpf lacks. A failure is a
 * negative errno unless a function says otherwise.
 */
#pragma once

#include <bpf/bpf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/assembler.h"

/* Gives a descriptor. The name starts with "lbrtrace", which hides it from -p '*'. `options` may be NULL. */
static inline int load_own_program(enum bpf_prog_type type, const char *name, const instruction_vec *code,
				   const struct bpf_prog_load_opts *options)
{
	/* Since 1.2, libbpf writes the log's size into its options. */
	struct bpf_prog_load_opts copy = options ? *options : (struct bpf_prog_load_opts){ .sz = sizeof(copy) };

	return bpf_prog_load(type, name, "Dual MIT/GPL", code->items, code->count, &copy);
}

/* Fills the bpf_prog_info, bpf_map_info or the like that `info` points to. */
#define read_bpf_info(fd, info) bpf_obj_get_info_by_fd(fd, info, &(uint32_t){ sizeof(*(info)) })

/* One link for the trampolines of many functions. The oldest supported libbpf and headers do not know these. */

/* BPF_TRACE_FENTRY_MULTI and BPF_TRACE_FEXIT_MULTI */
#define ATTACH_FENTRY_MULTI ((enum bpf_attach_type)59)
#define ATTACH_FEXIT_MULTI ((enum bpf_attach_type)60)

/* The ids are of functions in the BTF that the program was loaded against. Gives a descriptor or a negative errno. */
int fentry_multi_link(int program, enum bpf_attach_type type, const uint32_t *btf_ids, const uint64_t *cookies,
		      uint32_t count);

/* The uprobe.multi link, which is newer than the oldest supported headers. */

#define ATTACH_UPROBE_MULTI 48

struct uprobe_set {
	const char *path;
	const uint64_t *offsets, *cookies;
	const uint64_t *semaphores; /* offsets too, or NULL */
	size_t count;
	bool at_return;
	pid_t pid; /* 0 for every process */
};

/* The link, or -1 with errno set. */
int uprobe_multi_create(int program, const struct uprobe_set *set);
/* False too for its first releases, which took a pid to mean one thread. */
bool uprobe_multi_works(void);
