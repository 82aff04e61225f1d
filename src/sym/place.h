/* What an address of code means. Whatever is unknown is NULL or 0. */
#pragma once

#include "base/memory.h"

enum symbol_kind {
	SYMBOL_KERNEL, /* vmlinux or a module */
	SYMBOL_BPF,
	SYMBOL_TRAMPOLINE, /* made at run time by BPF, ftrace or kprobes */
	SYMBOL_USER,
};

struct symbol {
	const char *name;   /* for BPF code the function's own name, without bpf_prog_TAG_ */
	const char *module; /* a kernel module, or the path of a user object */
	uint64_t start, size;
	enum symbol_kind kind;
};

/* A call site around inlined code: `function` is the caller, and holds that file and line. */
struct inline_frame {
	const char *function, *file;
	uint32_t line;
	const char *text;
};

/* An `if` that the code passes at an address, whether or not the compiler kept a jump for it. */
struct passed_if {
	const char *file, *text;
	const char *body; /* the first line of what it guards */
	uint32_t line;
	bool has_held; /* it is the body that begins at the address */
};

struct source_line {
	const char *function; /* the innermost, inlined or not */
	const char *file;     /* relative to the root of its source tree where that can be told */
	const char *text;     /* without indentation */
	uint32_t line, column;
	const struct inline_frame *inlined; /* innermost first */
	size_t inlined_count;
	const struct passed_if *ifs; /* in the order that they are passed */
	size_t if_count;
};

/*
 * Kernel code is known by its address. User code is at another address in each process, so it is known by the number
 * of its object, from 1, above the address that the file gives it.
 */
#define OBJECT_SHIFT 48
#define OBJECTS_MAX 0x7fff

static inline uint64_t user_location(uint32_t object, uint64_t file_address)
{
	return (uint64_t)object << OBJECT_SHIFT | file_address;
}

/* 0 for the kernel, and for an address of no known object. */
static inline uint32_t location_object(uint64_t location)
{
	return location >> OBJECT_SHIFT > OBJECTS_MAX ? 0 : location >> OBJECT_SHIFT;
}

/* What people are shown. */
static inline uint64_t location_address(uint64_t location)
{
	return location - user_location(location_object(location), 0);
}

struct place {
	uint64_t address;
	const struct symbol *symbol;
	struct source_line source;
	uint64_t process_address; /* of user code, where it is known; shown in place of the file's */
};
