/*
 * What the BPF templates and the loader agree on.
 *
 * A template names settings and maps through 64-bit loads of marked constants, and generated code through calls
 * of helpers that do not exist. The loader replaces both, and the verifier then drops what a run does not use.
 */
#pragma once

#include "abi/record.h"
#include "abi/stat.h"

/* The upper half of a marked constant; the lower half is an id. */
#define MARK_SETTING 0x1b7ace01
#define MARK_MAP 0x1b7ace02
#define MARK_DATA 0x1b7ace03 /* the value of an array map that has one element */
#define GENERATED_HELPER_BASE 0x1b7ace00

#define DIGESTED_WORDS 6

enum setting {
	SET_PROBE, /* its id, or 0 if the attach cookie holds it */
	SET_CONTEXT,
	SET_SYSCALL_RECORD, /* the context of a system call is the record of a perf event */
	SET_BLINDED_BY,
	SET_FUNCTION, /* its address, for a trampoline */
	SET_PHASE,
	SET_PAYLOAD_SIZE,  /* the largest */
	SET_PAIR_BY_ORDER, /* the exit hook may get no stack pointer */
	SET_DIGESTED,	   /* for each word of a trampoline's context, whether it helps to tell calls apart */
	SET_DIGESTED_LAST = SET_DIGESTED + DIGESTED_WORDS - 1,
	SET_EXIT_ON_RET, /* the exit hook is on `ret` instructions, which calls of other functions may share */
	SET_GOROUTINES,	 /* calls belong to a goroutine, which changes threads and moves its stack */
	SET_REPORT_ENTRY,
	SET_SNAPSHOT,
	SET_MARKS_ENTRY, /* for a rebuilt LBR path */
	SET_SOFTWARE,
	SET_BREAKPOINTS,  /* the hook logs the hit on the entry of a function that they watch */
	SET_TIMES_CALLS,  /* see bpf/timed.h */
	SET_IS_YARDSTICK, /* a probe that is only there to be timed */
	SET_MAY_SLEEP,
	SET_STACK,
	SET_USER_STACK,
	SET_CPU_MASK,
	SET_OWN_PID,
	SET_INTERRUPT_BITS, /* of the preemption count */
	SET_PID_NAMESPACE,  /* its inode number, or 0 in the first namespace */
	SET_COMMAND_ONLY,
	SET_CGROUP, /* its id, or 0 */
	SET_EVENT_LIMIT,
	SET_WAKE_BYTES,
	SET_AREA_SIZE, /* of the struct stat_area with its key; 0 unless calls are counted */
	SET_ROWS,      /* per epoch */
	SET_EXEMPLARS,
	SET_TREE_ROLE,
	SET_TREE_DEPTH,
	SET_MEASURE,
	SETTING_COUNT = SET_MEASURE + MEASURES_MAX,
};

/* What a hook's context points to. */
enum context_kind {
	CONTEXT_TRAMPOLINE,
	CONTEXT_REGISTERS,
	CONTEXT_USER, /* the registers of user code */
	CONTEXT_SYSCALL,
	CONTEXT_TRACEPOINT,
	CONTEXT_BREAKPOINT, /* its first word points to the registers */
};

/* What makes a kernel that preempts skip a hook for as long as another task waits. See bpf/blind_spells.h. */
enum blinding {
	BLINDED_BY_NOTHING,
	BLINDED_BY_BUSY_CPU,	/* that task is reading or writing a BPF map through a system call */
	BLINDED_BY_OWN_PROGRAM, /* it is inside this very hook */
};

enum entry_report {
	ENTRY_UNREPORTED,
	ENTRY_AT_ONCE,
	ENTRY_WITH_EXIT, /* held back, because a filter needs the result */
};

enum tree_role {
	TREE_NONE,
	TREE_ROOT,
	TREE_CALLEE,
	TREE_FOLLOWED, /* a callee at any depth */
};

enum map_id {
	MAP_STATE,
	MAP_CPUS,
	MAP_EVENTS,
	MAP_SCRATCH,
	MAP_FRAMES,
	MAP_HOMES,
	MAP_ZEROS,
	MAP_COMMAND,
	MAP_CGROUP,
	MAP_CONSTANTS,
	MAP_WAITS,
	MAP_DEPTHS,
	MAP_ROWS,
	MAP_KEYS,
	MAP_LOGS,
	MAP_SITES,
	MAP_GAUGES,
	MAP_BREAKPOINTS, /* the event of each CPU's first */
	MAP_PACKETS,
	MAP_MEETINGS,
	MAP_TIMED,
	MAP_SYSCALLS,
	MAP_SWITCH, /* whether a set of hooks, or a batch of probes, is whole and known to the stream */
	MAP_COUNT,
};

/* A template passes two arguments. One that is not generated gives 1. */
enum generated {
	GENERATED_PID_FILTER,  /* (pid, tid): nonzero to keep */
	GENERATED_COMM_FILTER, /* (): nonzero to keep */
	GENERATED_EXAMINE,     /* (call record, context): fills the payload and gives its size, or 0 to drop the call */
	GENERATED_READ_PACKET, /* the other way round: generated code calls read_packet() of bpf/packet.h */
	GENERATED_TRACK_PACKET, /* and track_packet() of bpf/trail.h */
	GENERATED_COUNT,
};

/* A root is not dropped, since it may be another's callee. This is added to the size of its payload instead. */
#define EXAMINED_UNWANTED 1UL

#define STRAY_COUNTERS 32

/* Mapped into lbrtrace. */
struct shared_state {
	__u32 armed;
	__u32 reader_asleep;
	__u64 breakpoint_moves; /* twice their number, and odd during one */
	__u64 admitted;		/* events let in under a limit */
	__u64 epoch, rows_taken[2];
	__u64 logs_begun, trees_begun, packets_begun, packets_copied;
	__u64 quick_ns; /* timed calls up to this long are reported only while the next is positive */
	__s64 quick_calls_wanted;
	__u64 untracked; /* packets that found no room */
	__u64 lost, missed, unmatched, filter_errors;
	__u64 too_deep, without_frame, without_log; /* calls that found no room */
	__u64 doubted;				    /* calls whose exit may have been another's */
	/* Hits of path probes by tasks that are not traced. CPUs seldom share a counter, or its cache line. */
	struct {
		__u64 hits;
	} __attribute__((aligned(64))) strays[STRAY_COUNTERS];
};

#define RECENT_KEY_WORDS 8

struct cpu_slot {
	__u64 preempt_count_address, bpf_busy_address, pinned_tasks_address; /* 0 unless the run needs them */
	__u64 was_busy;							     /* at the last switch of tasks */
	__u64 snapshots_taken;
	__s64 snapshot_bytes;
	__u8 snapshot[SNAPSHOT_MAX * BRANCH_ENTRY_SIZE];
	/* The key of stat that came last, and its row. The version is odd while they are being written. */
	__u64 recent_version, recent_row, recent_key[RECENT_KEY_WORDS];
} __attribute__((aligned(1024)));

/* Hooks interrupt and preempt each other, so a CPU has several places to build a record in. */
#define SCRATCH_LEVELS 8

struct scratch {
	__u64 busy;
	struct call_record call;
};

/* The key of a frame is the address of its task plus its depth. */
#define FRAME_DEPTH_MAX 64
#define FRAME_HOME_BITS 11
/* Added for calls in user code, which are on another stack and so have their own frames and log. */
#define USER_SIDE FRAME_DEPTH_MAX

/* A call between its entry and its exit. */
struct open_frame {
	/* Of the whole task, and only in its first frame. */
	__u64 owner; /* its key, if it is in the array of homes */
	__u16 depth, deepest;
	__u16 log_owner; /* how many frames there are up to the outermost one that logs hits, or 0 */
	__u16 frameless; /* open calls above the top frame, where exits are paired by order */
	__u32 spells_on_busy_cpu, spells_beside_pinned;

	__u64 stack_address; /* 0 while the frame is not in use */
	__u64 argument_digest;
	__u64 blind_spells; /* of the task, at the entry */
	__u64 breakpoint_moves;
	__u32 payload_size; /* 0 if the call is not wanted */
	__u32 call_start;
	__u64 position; /* how many frames lie below; kept here, the verifier need not follow each value */

	/* For --tree. */
	__u32 interrupts;   /* the bits of the preemption count, at the entry */
	__u32 top_position; /* of the outermost root, whose `place.last` counts the calls */
	struct tree_place place;

	struct call_record call;
};

/* The table of system calls has a row of probe ids for each kind of task. A row's last place is for all higher numbers.
 */
enum syscall_abi {
	ABI_64,
	ABI_32,
	ABI_ILP32, /* 64-bit registers with 32-bit pointers */
	ABI_COUNT,
};

#define SYSCALL_NUMBERS 1024
#define SYSCALL_ROW(abi) ((abi) * (SYSCALL_NUMBERS + 1UL))
#define SYSCALL_TABLE_SIZE SYSCALL_ROW(ABI_COUNT)

#define PID_LIMIT (1 << 22)

struct path_log {
	__u32 unclaimed_entry; /* one more than the number of the hit that the next entry hook starts from, or 0 */
	__u32 unclaimed_stack_pointer;
	struct hits_record chunk;
	struct hit hits[CHUNK_HITS];
};

#define SITE_NO_REGISTER 0xff

/* A probe of the software engine. Its key is its address or location, or the probe id of an entry that a hook logs. */
struct probe_site {
	__u32 id;
	__u8 watch;
	__u8 starts_path, needs_breakpoints;
	__u8 base; /* the offset of a register among the saved ones */

	/* Used only in user code: the rest of the operand, and the locations of the probe and of its object's code. */
	__u8 index, scale, in_memory;
	__s32 displacement;
	__u64 location, code_start, code_end;
};
