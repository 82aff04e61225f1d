/* The debug registers that a batch holds, each on every CPU or in every traced task, with one program on all. */
#pragma once

#include "host/kernel/debug_registers.h"
#include "live/attach/loader.h"

#define SLOTS_HELD_MAX 4

struct slot_holder {
	struct breakpoint_owner owner;
	int events[SLOTS_HELD_MAX];
};

/* Set the first three in a zeroed one. */
struct breakpoint_slots {
	const struct loader *loader;
	int program;
	uint64_t idle_address; /* any that takes a breakpoint */
	size_t count;
	uint64_t addresses[SLOTS_HELD_MAX]; /* 0 for one that is off */
	vec(struct slot_holder) holders;
	bool is_bound_to_tasks;
};

/* Takes `wanted` of them, or as many as others have left. Close them after a failure too. */
must_check struct error *slots_open(struct breakpoint_slots *slots, size_t wanted, bool may_bind_to_tasks);
/* Those beyond the last address go off. */
must_check struct error *slots_move(struct breakpoint_slots *slots, const u64_vec *addresses);
/* Whether a CPU that is online lacks them. */
bool slots_lack_cpu(const struct breakpoint_slots *slots);
/* Takes them there too. They are off there until the next move. */
must_check struct error *slots_cover_cpus(struct breakpoint_slots *slots);
void slots_close(struct breakpoint_slots *slots);
