/* BPF maps, in three levels: a run's, which all its programs share; those of a set of hooks; those of a batch. */
#pragma once

#include "abi/hook.h"
#include "plan/plan.h"

struct maps {
	const struct maps *outer; /* has the maps that these lack */
	int fds[MAP_COUNT];	  /* -1 for one that is not here */
	bool is_open;
	volatile struct shared_state *state;

	/* Of a run. */
	uint32_t ring_size;
	uint64_t cgroup_id;

	/* Of a set of hooks. */
	uint32_t cpu_mask, frame_size;
	uint32_t interrupt_bits; /* of the preemption count; 0 if they are not needed or not known */
	bool counts_blind_spells;
	size_t constants_size;
};

struct map_shape {
	const char *name;
	enum bpf_map_type type;
	uint32_t key_size, value_size, entries, flags;
};

/* None yet. Close maps after any failure too, and zeroed ones if you like. */
struct maps maps_inside(const struct maps *outer);
/* The descriptor of a map, at whichever level it is; -1 if there is none. */
int maps_fd(const struct maps *maps, enum map_id id);
must_check struct error *maps_open_for_run(struct maps *maps, const struct task_filter *tasks);
/* For a run that tracks packets. */
must_check struct error *maps_add_packets(struct maps *maps);
/* The first set of hooks also gives the run its ring buffer, of the size that its request asks for. */
must_check struct error *maps_open_for_hooks(struct maps *maps, struct maps *of_run, const struct plan *plan,
					     struct buffer *constants);
must_check struct error *maps_add_sites(struct maps *maps, uint32_t count);
/* Programs that have a switch do nothing until it is on. */
must_check struct error *maps_add_switch(struct maps *maps);
must_check struct error *maps_switch(const struct maps *maps, bool on);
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
