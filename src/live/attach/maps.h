/* The maps of one run. */
#pragma once

#include "abi/hook.h"
#include "plan/plan.h"

struct maps {
	int fds[MAP_COUNT]; /* -1 for one that the run has no use for */
	volatile struct shared_state *state;
	uint32_t cpu_mask, ring_size, frame_size;
	uint32_t interrupt_bits; /* of the preemption count; 0 if they are not needed or not known */
	bool counts_blind_spells;
	uint64_t cgroup_id;
	size_t constants_size;
};

struct map_shape {
	const char *name;
	enum bpf_map_type type;
	uint32_t key_size, value_size, entries, flags;
};

/* Close the maps after a failure too. */
must_check struct error *maps_open(struct maps *maps, struct plan *plan);
must_check struct error *maps_add(struct maps *maps, enum map_id id, struct map_shape shape);
/* An array of one element, which programs address without a look-up. `contents` may be NULL for zeros. */
must_check struct error *maps_add_data(struct maps *maps, enum map_id id, const char *name, const void *contents,
				       size_t size);
/* Frames take megabytes, so they are made only when the first paired hook is loaded. */
must_check struct error *maps_add_frames(struct maps *maps, const struct plan *plan);
/* Makes what code has been generated against so far available to the next program. */
must_check struct error *maps_update_constants(struct maps *maps, const struct buffer *constants);
/* How many calls have begun and not ended. */
uint64_t maps_count_open_frames(const struct maps *maps);
void maps_close(struct maps *maps);
