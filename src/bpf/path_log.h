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

static __always_inline bool log_is_in_use(const struct frame *first)
{
	return first && first->log_owner && first->log_owner <= first->depth;
}

/* Lets the reader forget the chunks that it has been given. */
static __always_inline void log_release_chunks(struct path_log *log)
{
	log->chunk.count = 0;
	if (log->chunk.first)
		ring_write(&log->chunk, sizeof(log->chunk));
}

static __always_inline struct path_log *log_begin(__u64 task)
{
	struct path_log *log;

	bpf_map_update_elem(MAP(MAP_LOGS), &task, DATA(void, MAP_ZEROS), BPF_NOEXIST);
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

/* The probe on a target's entry has run just before its entry hook. Without that hit, none of the others will come. */
static __always_inline __u32 log_claim_entry(__u64 task, struct frame *first, __u64 stack_address)
{
	struct path_log *log = log_find(task);
	__u32 entry;

	if (!log || !log->unclaimed_entry)
		return NO_CALL_START;
	entry = log->unclaimed_entry - 1;
	log->unclaimed_entry = 0;
	if (log->unclaimed_stack_pointer - (__u32)stack_address >= TRAMPOLINE_FRAME_MAX)
		return NO_CALL_START;
	if (!log_is_in_use(first))
		first->log_owner = first->depth;
	return entry;
}

/* A system call's entry hook runs before any of its probes. */
static __always_inline __u32 log_claim_next(__u64 task, struct frame *first)
{
	struct path_log *log = log_is_in_use(first) ? log_find(task) : log_begin(task);

	if (!log)
		return NO_CALL_START;
	if (!log_is_in_use(first))
		first->log_owner = first->depth;
	return log->chunk.first + log->chunk.count;
}

/* Appends the hits that have not been sent to a call's record, and returns their size. */
static __always_inline __u64 hits_append(struct call_record *call, struct hits_record *end, __u32 call_start)
{
	struct path_log *log = log_find(task_key());
	__u64 size = sizeof(*end) + (log ? log->chunk.count * sizeof(struct hit) : 0);

	pin(size);
	if (size > sizeof(log->chunk) + sizeof(log->hits))
		return 0;
	*end = (struct hits_record){ 0 };
	if (log)
		bpf_probe_read_kernel(end, size, &log->chunk);
	end->call_start = log ? call_start : NO_CALL_START;
	call->flags |= CALL_HAS_HITS;
	return size;
}

static __always_inline __u64 register_at(void *context, __u8 offset)
{
	return offset == SITE_NO_REGISTER ? 0 : read_kernel_word(context_address(context) + offset);
}

static __always_inline bool read_user_word(__u64 address, __u64 *word)
{
	if (SETTING(SET_MAY_SLEEP))
		return !bpf_copy_from_user(word, sizeof(*word), (const void *)address);
	return !bpf_probe_read_user(word, sizeof(*word), (const void *)address);
}

/* The location that a user function returns or branches to; 0 if that is outside its object. */
static __always_inline __u64 observe_location(void *context, const struct site *site)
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

static __always_inline __u64 observe(void *context, const struct site *site)
{
	if (SETTING(SET_CONTEXT) == CONTEXT_USER && (site->watch == WATCH_ENTRY || site->watch == WATCH_TARGET))
		return observe_location(context, site);
	if (site->watch == WATCH_ENTRY)
		return read_kernel_word(saved_register(context, sp));
	if (site->watch == WATCH_TARGET)
		return register_at(context, site->base);
	return saved_register(context, flags);
}
