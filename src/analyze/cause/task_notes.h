/* The evidence that each task leaves before a failure is told: failed exits, paths, and words of the kernel or its own.
 */
#pragma once

#include "analyze/cause/casebook.h"

#define SIGHTINGS_MAX 8

struct timed_exit {
	uint64_t time_ns;
	struct failed_exit exit;
};

struct timed_sighting {
	uint64_t time_ns;
	struct sighting sighting;
};

/* What a task did inside the kernel since its last failure. */
struct task_notes {
	uint32_t pid;
	vec(struct timed_exit) exits;
	struct timed_sighting sightings[SIGHTINGS_MAX]; /* a ring */
	size_t sighting_count;
	struct kept_tree tree; /* the latest */
	struct buffer logging; /* the start of a line */
	bool log_explains;
	char *logged;
	uint64_t logged_ns;
};

void task_notes_forget(struct casebook *casebook);
struct task_notes *task_notes_of(struct casebook *casebook, const struct call_record *call);
void note_exit(struct task_notes *task, const struct event *event);
struct sighting sighting_of(struct casebook *casebook, const struct event *event);
void note_sighting(struct casebook *casebook, struct task_notes *task, const struct event *event,
		   const struct findings *findings, enum probe_role role);
void note_complaint(struct casebook *casebook, const struct event *event);
void note_log(struct task_notes *task, const struct event *event, enum probe_role role);
