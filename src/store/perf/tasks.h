/* The threads of a perf.data, with their names and what they have mapped. */
#pragma once

#include "event/sample.h"
#include "store/perf/objects.h"

/* A thread is still sampled for a moment after its exit record, so this many are kept. */
#define PERF_EXITS_KEPT 1024

struct perf_space {
	vec(struct sample_range) ranges; /* by start, without overlaps */
	size_t users;
};

struct perf_task {
	uint32_t pid;
	bool has_exited;
	char comm[COMM_SIZE];
	struct perf_space *space;
};

/* A zeroed one is empty. */
struct perf_tasks {
	struct table by_tid;
	uint32_t exits[PERF_EXITS_KEPT];
	size_t exit_count;
	size_t bytes; /* about how much memory it holds */
};

/* Adds the thread if it is new. */
struct perf_task *perf_task_get(struct perf_tasks *tasks, uint32_t pid, uint32_t tid);
/* Takes a whole COMM, FORK, EXIT, MMAP or MMAP2 record; false if it is malformed. */
must_check bool perf_tasks_update(struct perf_tasks *tasks, struct perf_objects *objects, const void *record);
/* The mapping that holds an address, or the gap around it, whose location is 0. */
struct sample_range perf_space_find(const struct perf_space *space, uint64_t address);
void perf_tasks_free(struct perf_tasks *tasks);
