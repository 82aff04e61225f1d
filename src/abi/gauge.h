/*
 * A gauge is a probe that reads data and not the way that a branch goes. It logs a run of hits whose sites belong to no
 * graph. They say what they are, so the stream needs no description of a gauge, and paths pass over them.
 */
#pragma once

#include <linux/types.h>

#define GAUGE_REGISTERS 16
#define GAUGE_OBJECTS 3
#define OBJECT_HOPS 3
#define OBJECT_WORDS 8

/* In the order of the run. The numbers are part of the record format. */
#define SITE_GAUGE 0xffffff00U		/* the value is the location of the instruction that is about to run */
#define SITE_GAUGE_REGISTER 0xffffff10U /* plus its number; all of them follow */
/* The aligned word around the memory operand. `stack_pointer` is the operand's offset in it. */
#define SITE_GAUGE_MEMORY 0xffffff01U
/* OBJECT_WORDS of these for each object. `stack_pointer` is its kind. */
#define SITE_GAUGE_OBJECT 0xffffff02U

/* Part of the record format too. */
enum object_kind {
	OBJECT_FILE, /* these four are a name */
	OBJECT_DEVICE,
	OBJECT_MOUNT,
	OBJECT_FILE_SYSTEM,
	OBJECT_SOCKET, /* the words are those of enum socket_word */
	OBJECT_KIND_COUNT,
};

/* Each starts with the member that it is named after. */
enum socket_word {
	SOCKET_FAMILY,
	SOCKET_PORT,
	SOCKET_PEER_PORT,
	SOCKET_ADDRESSES, /* of IPv4: the peer's, then its own */
	SOCKET_ADDRESS6,
	SOCKET_PEER_ADDRESS6 = SOCKET_ADDRESS6 + 2,
};

/* From a register, each hop reads a pointer at an offset. Then come text at `words[0]`, or else all the words. */
struct gauge_object {
	__u8 kind, holder, hop_count;
	__s32 hops[OBJECT_HOPS], words[OBJECT_WORDS];
};

/* Registers are offsets among the saved ones, or SITE_NO_REGISTER. The key is the location. */
struct gauge_site {
	__u8 registers[GAUGE_REGISTERS];
	__u8 reads_memory, base, index, scale;
	__u32 object_count;
	__s64 displacement;
	struct gauge_object objects[GAUGE_OBJECTS];
};
