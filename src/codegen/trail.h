/* Calls from generated code to the keeper of packets' identities; see abi/trail.h. */
#pragma once

#include "abi/packet.h"
#include "abi/trail.h"
#include "base/assembler.h"

/* `trail` and `packet` are offsets from REG_CALL: of a struct captured_trail, and of the packet's address. */
struct trail_call {
	int32_t trail, packet;
	enum packet_holder holder;
};

/* Leaves the result in r0. */
void generate_trail(struct assembler *out, struct trail_call call, enum trail_action action);
/* At the exit of a paired call: jumps to `drop` unless its task has handled a tracked packet meanwhile. */
void generate_meeting_filter(struct assembler *out, label_id drop);
