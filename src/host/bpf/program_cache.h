/*
 * What is remembered of BPF programs; private to the files that implement programs.h. An entry starts as a cheap
 * outline, with the kernel's short name and the address ranges, and is described from its BTF before it is handed out.
 */
#pragma once

#include "base/table.h"
#include "host/bpf/programs.h"

struct program_line {
	uint64_t address;
	const char *file, *text;
	uint32_t line, column;
};

struct line_table {
	const struct program_line *items; /* by address */
	size_t count;
};

struct program_entry {
	struct program program;		    /* first, so that a program leads to its entry */
	struct program_function *functions; /* the program's, writable */
	struct line_table *lines;	    /* one per function; NULL if the program has none */
	bool name_may_be_cut;
	bool is_unnamed; /* the kernel has no name for it */
	bool described;
};

typedef vec(struct program_entry *) program_entry_vec;

struct programs {
	struct arena arena;
	struct table entries;	       /* by program id */
	struct table libraries;	       /* by BTF id: the programs of one object share theirs */
	program_function_vec ranges;   /* by address, without overlaps */
	uint32_t scanned_id;	       /* every program up to this one has been seen */
	struct table tail_called;      /* a set of program ids */
	uint32_t tail_called_known_id; /* the set is complete up to this id */
};

/* Outlines of all that are loaded now, by id, lbrtrace's own included. */
must_check struct error *program_entries(struct host *host, program_entry_vec *entries);
/* The outline of one that is loaded now. The error's code is ENOENT if there is none. */
must_check struct error *program_entry_by_id(struct host *host, uint32_t id, struct program_entry **entry);
/* Whether it is one of those that lbrtrace loads for its own work. */
bool program_is_own(const struct program *program);

/* Adds full names, prototypes, lines and tail calls, once. A program that is gone by then keeps its outline. */
const struct program *program_describe(struct host *host, struct program_entry *entry);
