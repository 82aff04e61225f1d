/* The code that templates call, generated per run and per target. See `enum generated`. */
#pragma once

#include "base/assembler.h"
#include "base/buffer.h"
#include "codegen/capture.h"

/* Whose calls the user wants. */
struct task_filter {
	char **command;
	bool all_tasks;
	u64_vec pids;
	string_vec comms;
	const char *cgroup;
};

/* Which hook of a target a program is. */
enum stage {
	STAGE_ONLY_ENTRY,
	STAGE_ONLY_EXIT,
	STAGE_PAIRED_ENTRY,
	STAGE_PAIRED_EXIT,
};

static inline bool stage_is_exit(enum stage stage)
{
	return stage == STAGE_ONLY_EXIT || stage == STAGE_PAIRED_EXIT;
}

/* Code refers to data that is appended to `constants`. These two leave `out` empty if there is nothing to test. */
void generate_pid_filter(const struct task_filter *tasks, struct assembler *out);
must_check struct error *generate_comm_filter(const struct task_filter *tasks, struct buffer *constants,
					      struct assembler *out);

/*
 * What runs for each call that the task filters let through: gather, filter, then read what is to be shown. Returns
 * how many bytes of a call's record, the workspace included, the code uses.
 */
uint32_t generate_examine(const struct captures *captures, struct buffer *constants, const struct target *target,
			  enum stage stage, struct assembler *out);
/*
 * For one program that serves each of the targets with that mechanism, which are in the order of their ids. It jumps
 * by probe to the code of each, and targets with equal code share it.
 */
void generate_dispatch(const struct captures *captures, struct buffer *constants, const target_vec *targets,
		       enum mechanism mechanism, enum stage stage, struct assembler *out);
/* The most that any of the target's hooks uses. */
uint32_t target_record_room(const struct captures *captures, struct buffer *constants, const struct target *target);
/* Adds one to the counter at that offset of the shared state. */
void generate_count(struct assembler *out, size_t counter);
/* Leaves the positive errno of a result in r1, or jumps to `drop`. */
void generate_errno(const struct field *result, label_id drop, struct assembler *out);
