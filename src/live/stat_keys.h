/*
 * The kernel's table from the keys of `stat --by` to their rows.
 *
 * While a task reads or deletes the values of a map through bpf(), the kernel skips all kprobes and perf events on
 * its CPU, those of other tracers too, and for as long as the task is preempted there. So a program takes the keys out.
 */
#pragma once

#include "abi/stat.h"
#include "live/attach/maps.h"

struct stat_keys {
	int table; /* belongs to the maps */
	int taker;
	struct stat_key *wanted; /* mapped: the key that the taker is to remove */
	uint32_t size;		 /* of a key */
};

/* Close zeroed keys, or ones that failed to open, too. */
must_check struct error *stat_keys_open(struct stat_keys *keys, struct maps *maps, uint32_t size, uint32_t count);
/* Removes the keys of a set of rows that no hook uses any more. Appends each to `taken`, and its row to `rows`. */
must_check struct error *stat_keys_take(const struct stat_keys *keys, uint32_t set, struct buffer *taken,
					u64_vec *rows);
void stat_keys_close(struct stat_keys *keys);
