/*
 * The loaded BPF programs: their functions, types, lines and tail calls. What is returned lives as long as the host.
 */
#pragma once

#include "base/vec.h"
#include "host/host.h"
#include "sym/place.h"
#include "type/type.h"

/* A program's main function or one of its subprograms. */
struct program_function {
	const struct program *program;
	struct symbol symbol;	      /* its JITed code; the start is 0 if it is hidden or not JITed */
	uint32_t btf_id;	      /* of its FUNC in the program's BTF; 0 without BTF */
	const struct type *prototype; /* NULL without BTF */
	struct type_library *types;
};

struct program {
	uint32_t id;
	uint32_t type;	  /* enum bpf_prog_type */
	const char *name; /* in full where BTF has it */
	char tag[17];
	const struct program_function *functions; /* the main one first */
	size_t function_count;
	bool makes_tail_calls;
};

typedef vec(const struct program *) program_vec;
typedef vec(const struct program_function *) program_function_vec;

/* All of them by id, but for those that lbrtrace loads for its own work. */
must_check struct error *programs_list(struct host *host, program_vec *programs);
/* Appends what SEL[:FUNC] names: main functions, unless FUNC is given. No match is an error that suggests names. */
must_check struct error *programs_select(struct host *host, const char *selector, program_function_vec *functions);
/* Any program, lbrtrace's own included. */
must_check struct error *program_by_id(struct host *host, uint32_t id, const struct program **program);
/* 0 if the descriptor is not a program's. */
uint32_t program_id_of(int fd);
/* A new descriptor, which the caller closes. Fails if the program has been unloaded. */
must_check struct error *program_open(const struct program *program, int *fd);
/* Whether it sits in a tail-call map, from where it runs without passing its entry hook. */
bool program_is_tail_called(struct host *host, const struct program *program);

/* The JITed function that holds an address, lbrtrace's own included, or NULL. */
const struct program_function *program_function_at(struct host *host, uint64_t address);
/* With the kernel's structs in place of struct xdp_md and the like, as the verifier rewrites it. Takes and gives NULL.
 */
const struct type *program_real_prototype(struct host *host, const struct program_function *function,
					  struct arena *arena);
/* From the program's own line table, with the source text. */
bool program_line_at(const struct program_function *function, uint64_t address, struct source_line *line);
void programs_close(struct programs *programs);
