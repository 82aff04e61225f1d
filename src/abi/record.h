/* The records that BPF programs write. They are saved as they are, so layouts and numbers only ever grow. */
#pragma once

#include <linux/types.h>

#define COMM_SIZE 16
#define SNAPSHOT_MAX 32
#define BRANCH_ENTRY_SIZE 24
#define STACK_MAX 127
#define PAYLOAD_MAX 8192
#define STRING_ROOM 256

enum record_type {
	RECORD_CALL = 1,
	RECORD_SESSION,
	RECORD_PROBE,
	RECORD_SYMBOL,
	RECORD_LINE,
	RECORD_CODE,
	RECORD_LOSS,
	RECORD_SUMMARY,
	RECORD_GRAPH,
	RECORD_HITS,
	RECORD_DROPPED,
	RECORD_SAMPLE,
	RECORD_REFUSAL,
	RECORD_WITHDRAWAL,
	RECORD_CALLEE,
	RECORD_MILESTONE,
	RECORD_BUILD,
	RECORD_FACT,
};

enum phase {
	PHASE_ENTRY,
	PHASE_EXIT,
	PHASE_HIT,
	PHASE_SAMPLE,
};

enum call_flag {
	CALL_HAS_DURATION = 1 << 0,
	CALL_HAS_SNAPSHOT = 1 << 1,
	CALL_SNAPSHOT_OVERWRITTEN = 1 << 2, /* by a hook that interrupted this one */
	CALL_HAS_STACK = 1 << 3,
	CALL_OUTSIDE_NAMESPACE = 1 << 4, /* the task has no pid that lbrtrace's user could see */
	CALL_HAS_HITS = 1 << 5,
	CALL_HAS_USER_STACK = 1 << 6,	 /* it ends the record; see abi/user_stack.h */
	CALL_IN_TREE = 1 << 7,		 /* a struct tree_place comes right after the payload */
	CALL_BREAKPOINTS_MOVED = 1 << 8, /* meanwhile, so their hits do not tell its path */
	CALL_IS_OUTERMOST = 1 << 9,	 /* of the timed calls of its task */
	CALL_THREW = 1 << 10,		 /* an exception has left it, so it has no result */
};

/* Followed by the payload, the snapshot, the stack and a struct hits_record, each a multiple of 8 bytes. */
struct call_record {
	__u8 type;
	__u8 phase;
	__u16 flags;
	__u32 probe;
	__u64 time_ns;
	__u64 duration_ns;
	__u64 caller; /* where the call returns to, or 0 */
	__u32 pid, tid;
	char comm[COMM_SIZE];
	__u32 lost; /* events lost in the run so far, modulo 2^32 */
	__u16 cpu;
	__u8 snapshot_count;
	__u8 stack_count;
};

/* Where a call lies in a tree. Its calls are numbered as they begin, from 0 for the outermost root. */
struct tree_place {
	__u64 tree;	    /* unique in the run, and never 0 */
	__u32 number, last; /* its own, and the highest when it ended */
	__u32 levels_left;  /* how many levels of its callees are reported */
	__u32 reserved;
};

/* The status of a value whose expression failed before there was anything to read. */
#define CAPTURE_NOT_EVALUATED (-4096)

/* Memory that was read for a field. */
struct capture {
	__s64 status; /* negative if it could not be read; for a string, else, its length with the NUL */
	char bytes[];
};

/* The C library's errno, around a call of a user function. */
struct captured_errno {
	__u64 address; /* 0 if it was not found */
	__s32 before, after;
};

/* What a probe of the software engine observes. */
enum watch {
	WATCH_NONE,
	WATCH_PASSAGE, /* only that it was reached */
	WATCH_FLAGS,
	WATCH_TARGET, /* of an indirect branch */
	WATCH_ENTRY,  /* the return address */
};

/* The value of a hit whose target is in memory that could not be read. */
#define TARGET_UNREAD 1

struct hit {
	__u32 site;
	__u32 stack_pointer; /* its lower half */
	__u64 value;
};

#define CHUNK_HITS 64
#define NO_CALL_START 0xffffffffU

/* A piece of a task's log of hits, which are numbered from 0. On its own and empty, it ends the log. */
struct hits_record {
	__u8 type, unused;
	__u16 count;
	__u32 first;
	__u64 log;
	__u32 call_start; /* in a call's record: the number of the hit at its entry */
	__u32 reserved;
	struct hit hits[0];
};
