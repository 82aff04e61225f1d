/* The bpf() calls that much of lbrtrace makes. Each gives a negative errno value if it fails. */
#pragma once

#include <bpf/bpf.h>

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
