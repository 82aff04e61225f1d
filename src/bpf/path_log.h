/*
 * The software engine's log of probe hits, one per task that is inside a traced call. Calls that nest share it and
 * each remembers where it starts. A full chunk goes to the ring buffer, so a call can be of any length.
 */
#pragma once

#include "bpf/frames.h"
#include "bpf/ring.h"

/* A trampoline's context lies at most this far below the return address. */
#define TRAMPOLINE_FRAME_MAX 512

static __always_inline struct path_log *log_find(__u64 task)
{
	return bpf_map_lookup_elem(MAP(MAP_LOGS), &task);
}

static __always_inline bool log_is_in_use(const struct open_frame *first)
{
	return first && first->log_owner && first->log_owner <= first->depth;
}

/* Lets the reader forget the chunks that it has been given. */
static __always_inline void log_release_chunks(const struct path_log *log)
{
	struct hits_record end = { .type = RECORD_HITS, .first = log->chunk.first, .log = log->chunk.log };

	if (end.first)
		ring_write(&end, sizeof(end));
}

static __always_inline struct path_log *log_begin(__u64 task)
{
	struct path_log *log;

	if (bpf_map_update_elem(MAP(MAP_LOGS), &task, DATA(void, MAP_ZEROS), BPF_NOEXIST) == -E2BIG)
		COUNT(without_log, 1);
	log = log_find(task);
	if (!log)
		return NULL;
	log_release_chunks(log);
	log->chunk = (struct hits_record){ .type = RECORD_HITS, .log = __sync_fetch_and_add(&STATE->logs_begun, 1) };
	return log;
}

static __always_inline void log_end(__u64 task)
{
	struct path_log *log = log_find(task);

	if (!log)
		return;
	log_release_chunks(log);
	bpf_map_delete_elem(MAP(MAP_LOGS), &task);
}

/* Returns the hit's number. A chunk that finds no room leaves a hole in the numbers, which the reader marks. */
static __always_inline __u32 log_append(struct path_log *log, struct hit hit)
{
	__u64 count = log->chunk.count;

	pin(count);
	if (count >= CHUNK_HITS) {
		ring_write(&log->chunk, sizeof(log->chunk) + sizeof(log->hits));
		log->chunk.first += CHUNK_HITS;
		count = 0;
	}
	log->hits[count] = hit;
	log->chunk.count = count + 1;
	return log->chunk.first + count;
}

/* The number of the hit on the entry of the call at that place on the stack. It is given out only once. */
static __always_inline __u32 log_take_entry(__u64 task, __u64 stack_address)
{
	struct path_log *log = log_find(task);
	__u32 unclaimed = log ? log->unclaimed_entry : 0;

	keep_order();
	if (!unclaimed || log->unclaimed_stack_pointer - (__u32)stack_address >= TRAMPOLINE_FRAME_MAX)
		return NO_CALL_START;
	log->unclaimed_entry = 0;
	return unclaimed - 1;
}

/* A system call's entry hook runs before any of its probes. */
static __always_inline __u32 log_next_number(__u64 task, bool is_in_use)
{
	struct path_log *log = is_in_use ? log_find(task) : log_begin(task);

	return log ? log->chunk.first + log->chunk.count : NO_CALL_START;
}

/*
 * Where the hits of the call in the top frame start. The probe on a function's entry has run just before its entry
 * hook; without that hit, none of the others will come.
 */
static __always_inline __u32 log_claim(__u64 task, struct open_frame *first, __u64 stack_address)
{
	bool was_in_use = log_is_in_use(first);
	__u32 start;

	/* This comes first, or a call in an interrupt could begin the log anew and get the same number. */
	if (!was_in_use)
		first->log_owner = first->depth;
	keep_order();
	start = SETTING(SET_CONTEXT) == CONTEXT_SYSCALL ? log_next_number(task, was_in_use)
							: log_take_entry(task, stack_address);
	if (!was_in_use && start == NO_CALL_START)
		first->log_owner = 0;
	return start;
}

/* A CPU loses them when it goes offline. Their handlers are skipped while an interrupted task works on a BPF map. */
static __always_inline bool breakpoints_can_fire(void)
{
	if (SETTING(SET_CONTEXT) == CONTEXT_TRAMPOLINE && (__u32)read_kernel_word(this_cpu_slot()->bpf_busy_address))
		return false;
	return (__s64)bpf_perf_event_read(MAP(MAP_BREAKPOINTS), BPF_F_CURRENT_CPU) >= 0;
}

/* In place of log_claim(), where no probe is on the entry. */
static __always_inline __u32 log_enter(__u64 task, struct open_frame *first, __u64 stack_address,
				       const struct probe_site *site)
{
	bool was_in_use = log_is_in_use(first);
	struct path_log *log;

	if (site->needs_breakpoints && !breakpoints_can_fire())
		return NO_CALL_START;
	if (!was_in_use)
		first->log_owner = first->depth;
	keep_order();
	log = was_in_use ? log_find(task) : log_begin(task);
	return log ? log_append(log, (struct hit){ site->id, stack_address, 0 }) : NO_CALL_START;
}

/*
 * After any exit. An entry that nobody has claimed must not wait for a later call. The log is left alone if the call
 * had no part in it: it may be in an interrupt, and the task about to claim it.
 */
static __always_inline void log_leave(__u64 task, const struct open_frame *first, __u64 stack_address, bool was_in_use)
{
	bool had_part = SETTING(SET_CONTEXT) == CONTEXT_SYSCALL || log_take_entry(task, stack_address) != NO_CALL_START;

	if ((had_part || was_in_use) && !log_is_in_use(first))
		log_end(task);
}

/* Appends the hits that have not been sent to a call's record, and returns their size. */
static __always_inline __u64 hits_append(struct call_record *call, struct hits_record *end, __u32 call_start)
{
	struct path_log *log = log_find(task_key());
	__u64 count;
	__u32 first;

	call->flags |= CALL_HAS_HITS;
	*end = (struct hits_record){ .call_start = NO_CALL_START };
	if (!log)
		return sizeof(*end);
	first = log->chunk.first;
	keep_order();
	count = log->chunk.count;
	pin(count);
	if (count > CHUNK_HITS)
		return sizeof(*end);
	bpf_probe_read_kernel(end, sizeof(*end) + count * sizeof(struct hit), &log->chunk);
	/* An interrupt may have added hits since. If it has sent the chunk, the reader has all of this call's. */
	end->first = log->chunk.first;
	if (end->first != first)
		count = 0;
	end->count = count;
	end->call_start = call_start;
	return sizeof(*end) + count * sizeof(struct hit);
}

static __always_inline __u64 register_at(void *context, __u8 offset)
{
	__u64 registers = context_address(context);

	if (SETTING(SET_CONTEXT) == CONTEXT_BREAKPOINT)
		registers = read_kernel_word(registers);
	return offset == SITE_NO_REGISTER ? 0 : read_kernel_word(registers + offset);
}

static __always_inline bool read_user_word(__u64 address, __u64 *word)
{
	if (SETTING(SET_MAY_SLEEP))
		return !bpf_copy_from_user(word, sizeof(*word), (const void *)address);
	return !bpf_probe_read_user(word, sizeof(*word), (const void *)address);
}

/* The location that a user function returns or branches to; 0 if that is outside its object. */
static __always_inline __u64 observe_location(void *context, const struct probe_site *site)
{
	__u64 address = saved_register(context, sp), location;

	if (site->watch == WATCH_TARGET)
		address = register_at(context, site->base) + register_at(context, site->index) * site->scale +
			  site->displacement;
	if ((site->watch == WATCH_ENTRY || site->in_memory) && !read_user_word(address, &address))
		return TARGET_UNREAD;
	location = address - saved_register(context, ip) + site->location;
	return location >= site->code_start && location < site->code_end ? location : 0;
}

static __always_inline __u64 observe(void *context, const struct probe_site *site)
{
	if (SETTING(SET_CONTEXT) == CONTEXT_USER && (site->watch == WATCH_ENTRY || site->watch == WATCH_TARGET))
		return observe_location(context, site);
	if (site->watch == WATCH_ENTRY)
		return read_kernel_word(saved_register(context, sp));
	if (site->watch == WATCH_TARGET)
		return register_at(context, site->base);
	return saved_register(context, flags);
}
