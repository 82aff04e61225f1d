/* Classic BPF as BPF code that runs on a copy of a packet's first bytes. */
#pragma once

#include "expr/emit.h"
#include "expr/pcap.h"

/* Points to the copy. */
#define REG_PACKET BPF_REG_9

struct packet_copy {
	uint32_t room;	/* how many bytes at REG_PACKET the verifier lets code read */
	int32_t copied; /* the offset from REG_CALL of how many of them are filled, as 64 bits */
	int32_t length; /* likewise, of the length of the whole packet */
};

/* How many bytes the program reads at most; an estimate if it computes offsets. */
uint64_t classic_reach(const struct classic_program *program);
/*
 * Jumps to `mismatch` unless the packet matches. A load of bytes that the packet has and the copy lacks is a failed
 * read. Uses r0 to r5 and r8.
 */
void emit_classic(struct emitter *emitter, const struct classic_program *program, const struct packet_copy *copy,
		  label_id mismatch);
