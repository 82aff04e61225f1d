/* The templates that every program is made from. What they return changes nothing for any hook. */
#include "bpf/aggregate.h"
#include "bpf/blind_spells.h"
#include "bpf/frames.h"
#include "bpf/gauge.h"
#include "bpf/report.h"
#include "bpf/task.h"
#include "bpf/timed.h"
#include "bpf/trail.h"
#include "bpf/tree.h"
#include "bpf/waits.h"

/* How many calls one exception is seen to leave, and how far from its handler they are taken to be on its stack. */
#define THROWN_CALLS_MAX 16
#define THROW_REACH (8 << 20)

char LICENSE[] SEC("license") = "Dual MIT/GPL";

static __always_inline void call_begin(struct call_record *call, const struct task_ids *ids, enum phase phase)
{
	call->phase = phase;
	call->flags = 0;
	call->duration_ns = 0;
	call->caller = 0;
	call->pid = ids->pid;
	call->tid = ids->tid;
}

/* On a tracepoint, 0 would hide the hit from every perf event that anyone has opened on it. */
static __always_inline int harmless_result(void)
{
	return SETTING(SET_CONTEXT) == CONTEXT_TRACEPOINT || SETTING(SET_SYSCALL_RECORD);
}

/* A hook that sees all it needs at one moment. */
TEMPLATE int on_single(void *context)
{
	__u64 snapshot = snapshot_take();
	struct task_ids ids = current_ids();
	struct scratch *scratch;
	__u64 payload_size;
	__u32 probe;

	if (!process_is_traced(&ids) || !IS_ARMED || !(probe = probe_of(context)) || !task_is_traced_now())
		return harmless_result();
	scratch = scratch_claim();
	if (!scratch) {
		COUNT(missed, 1);
		return harmless_result();
	}
	call_begin(&scratch->call, &ids, SETTING(SET_PHASE));
	scratch->call.probe = probe;
	payload_size = GENERATED(GENERATED_EXAMINE, &scratch->call, context);
	if (payload_size && aggregate(&scratch->call, payload_size)) {
		scratch->call.time_ns = bpf_ktime_get_ns();
		report(context, &scratch->call, payload_size, snapshot, NO_CALL_START);
	}
	scratch_release(scratch);
	return harmless_result();
}

/* False if the hit is in no traced call. */
static __always_inline bool log_site(void *context, __u64 key)
{
	const struct probe_site *site = bpf_map_lookup_elem(MAP(MAP_SITES), &key);
	struct path_log *log = NULL;
	__u64 task = task_key();
	struct open_frame *first;
	__u32 number;

	if (!site)
		return false;
	first = first_frame_find(task);
	/* The kernel may skip this call's entry hook, and its exit must not find an earlier call's frame and hits. */
	if (first && site->starts_path && SETTING(SET_CONTEXT) != CONTEXT_USER)
		frames_drop_dead(task, first, 0, saved_register(context, sp));
	if (log_is_in_use(first))
		log = log_find(task);
	else if (site->starts_path && STATE->armed && task_is_traced_now())
		log = log_begin(task);
	if (!log)
		return false;
	number = log_append(log, (struct hit){ site->id, saved_register(context, sp), observe(context, site) });
	log->unclaimed_entry = site->starts_path ? number + 1 : 0;
	log->unclaimed_stack_pointer = saved_register(context, sp);
	return true;
}

static __always_inline void count_lack_of_frame(__u64 task, struct open_frame *first)
{
	if (first && first->depth >= FRAME_DEPTH_MAX)
		COUNT(too_deep, 1);
	else
		COUNT(without_frame, 1);
	if (SETTING(SET_TREE_ROLE) && first)
		tree_skip(task, first);
}

static __always_inline void frame_begin(void *context, const struct open_frame *first, struct open_frame *frame,
					const struct task_ids *ids)
{
	frame->argument_digest = argument_digest(context);
	if (SETTING(SET_BLINDED_BY))
		frame->blind_spells = blind_spells_of(first);
	call_begin(&frame->call, ids, PHASE_ENTRY);
}

/* Whether the exit is of the call that began the frame. Counts it if not. */
static __always_inline bool exit_is_believed(void *context, const struct open_frame *first,
					     const struct open_frame *frame)
{
	if (frame->argument_digest != argument_digest(context)) {
		COUNT(unmatched, 2); /* one call's entry and another's exit */
		return false;
	}
	if (SETTING(SET_BLINDED_BY) && frame->blind_spells != blind_spells_of(first)) {
		COUNT(unmatched, 1);
		COUNT(doubted, 1);
		return false;
	}
	return true;
}

/* Takes a conditional jump after the last helper, so that the LBR shows where the hook's branches end. */
static __always_inline void mark_end_of_hook(__u64 not_zero)
{
	asm volatile("if %0 != 0 goto +1; %0 = 1" : "+r"(not_zero));
}

static __always_inline void path_begin(__u64 task, struct open_frame *first, struct open_frame *frame, __u64 probe)
{
	const struct probe_site *entry;

	frame->breakpoint_moves = STATE->breakpoint_moves;
	keep_order();
	entry = SETTING(SET_BREAKPOINTS) ? bpf_map_lookup_elem(MAP(MAP_SITES), &probe) : NULL;
	frame->call_start = entry ? log_enter(task, first, frame->stack_address, entry)
				  : log_claim(task, first, frame->stack_address);
}

TEMPLATE int on_entry(void *context)
{
	__u64 snapshot = snapshot_take(), task, payload_size;
	struct task_ids ids = current_ids();
	struct open_frame *first, *frame = NULL;
	__u32 probe;

	if (!process_is_traced(&ids) || !IS_ARMED || !(probe = probe_of(context)) || !task_is_traced_now())
		return harmless_result();
	if (SETTING(SET_SOFTWARE) && SETTING(SET_CONTEXT) == CONTEXT_USER)
		log_site(context, probe);
	task = task_key();
	first = first_frame_make(task);
	if (first)
		frame = frame_push(task, first, probe, stack_address_of(context, PHASE_ENTRY));
	if (!first || !frame) {
		count_lack_of_frame(task, first);
		/* Other exits count themselves. */
		if (SETTING(SET_CONTEXT) == CONTEXT_SYSCALL || SETTING(SET_EXIT_ON_RET))
			COUNT(unmatched, 1);
		return harmless_result();
	}
	frame_begin(context, first, frame, &ids);
	payload_size = GENERATED(GENERATED_EXAMINE, &frame->call, context);
	if (SETTING(SET_TREE_ROLE))
		payload_size = tree_enter_root(task, first, frame, payload_size);
	frame->payload_size = payload_size;
	if (!payload_size)
		return harmless_result();
	if (SETTING(SET_SOFTWARE))
		path_begin(task, first, frame, probe);
	else if (SETTING(SET_CONTEXT) == CONTEXT_USER)
		frame->call_start = NO_CALL_START;
	timed_call_begin(frame);
	frame->call.time_ns = bpf_ktime_get_ns();
	if (SETTING(SET_REPORT_ENTRY) == ENTRY_AT_ONCE)
		report_copy(context, &frame->call, payload_size, snapshot, NO_CALL_START);
	if (SETTING(SET_MARKS_ENTRY))
		mark_end_of_hook(frame->call.time_ns);
	return harmless_result();
}

static __always_inline void call_end(void *context, __u64 task, struct open_frame *first, struct open_frame *frame,
				     __u64 snapshot)
{
	struct call_record *call = &frame->call;
	__u64 now = bpf_ktime_get_ns(), payload_size;

	call->duration_ns = now - call->time_ns;
	if (!timed_call_end(frame))
		return;
	payload_size = GENERATED(GENERATED_EXAMINE, call, context);
	if (SETTING(SET_TREE_ROLE))
		payload_size = tree_leave_root(context, task, first, frame, payload_size);
	if (!payload_size || !aggregate(call, payload_size))
		return;
	if (SETTING(SET_REPORT_ENTRY) == ENTRY_WITH_EXIT)
		report_copy(context, call, payload_size, 0, NO_CALL_START);
	call->phase = PHASE_EXIT;
	call->flags |= CALL_HAS_DURATION;
	call->time_ns = now;
	if (SETTING(SET_SOFTWARE) && (frame->breakpoint_moves & ~1ULL) != STATE->breakpoint_moves)
		call->flags |= CALL_BREAKPOINTS_MOVED;
	if (SETTING(SET_TREE_ROLE)) {
		call->flags |= CALL_IN_TREE;
		payload_size += sizeof(struct tree_place);
	}
	report_copy(context, call, payload_size, snapshot, frame->call_start);
}

static __always_inline void forget_calls(__u64 task)
{
	struct open_frame *first = first_frame_find(task);
	__u32 deepest;

	if (SETTING(SET_SOFTWARE))
		log_end(task);
	if (!first)
		return;
	deepest = first->deepest;
	if (first->depth)
		COUNT(unmatched, first->depth);
	first_frame_release(first);
	for (__u32 depth = 0; depth < FRAME_DEPTH_MAX && depth <= deepest; depth++)
		bpf_map_delete_elem(MAP(MAP_FRAMES), &(__u64){ task + depth });
}

TEMPLATE int on_exit(void *context)
{
	__u64 snapshot = snapshot_take(), task, stack_address;
	struct task_ids ids = current_ids();
	struct open_frame *first, *frame = NULL;
	bool was_logging;

	if (!process_is_traced(&ids) || !IS_ARMED)
		return harmless_result();
	task = task_key();
	first = first_frame_find(task);
	stack_address = stack_address_of(context, PHASE_EXIT);
	if (first)
		frame = frame_match(task, first, SETTING(SET_CONTEXT) == CONTEXT_SYSCALL ? 0 : probe_of(context),
				    stack_address, exit_lacks_stack_pointer(context));
	if (!first || !frame) {
		/* Every system call ends here, traced or not, and so may other functions at a `ret`. */
		if (SETTING(SET_CONTEXT) == CONTEXT_SYSCALL || SETTING(SET_EXIT_ON_RET))
			return harmless_result();
		if (task_is_traced_now())
			COUNT(unmatched, 1);
		if (SETTING(SET_SOFTWARE))
			log_leave(task, first, stack_address, false);
		return harmless_result();
	}
	if (exit_is_believed(context, first, frame) &&
	    (frame->payload_size || (SETTING(SET_TREE_ROLE) && frame->place.number)))
		call_end(context, task, first, frame, snapshot);
	if (SETTING(SET_TREE_ROLE))
		frame->place.tree = 0;
	stack_address = frame->stack_address;
	was_logging = SETTING(SET_SOFTWARE) && log_is_in_use(first);
	frame_pop(task, first, frame->position);
	if (SETTING(SET_SOFTWARE))
		log_leave(task, first, stack_address, was_logging);
	/* Nothing tells of a goroutine's end. */
	if (SETTING(SET_GOROUTINES) && !first->depth)
		forget_calls(task);
	return harmless_result();
}

static __noinline int report_thrown(void *context, struct open_frame *frame)
{
	__u64 payload_size = frame->payload_size, now = bpf_ktime_get_ns();

	pin(payload_size);
	if (!payload_size || payload_size > SETTING(SET_PAYLOAD_SIZE))
		return 0;
	frame->call.duration_ns = now - frame->call.time_ns;
	frame->call.time_ns = now;
	frame->call.phase = PHASE_EXIT;
	frame->call.flags |= CALL_HAS_DURATION | CALL_THREW;
	return report_copy(context, &frame->call, payload_size, 0, frame->call_start);
}

/* A handler takes an exception, which has left the calls below it. With a cookie, there is none, and it has left all.
 */
TEMPLATE int on_catch(void *context)
{
	struct task_ids ids = current_ids();
	__u64 task = task_key(), handler = saved_register(context, sp), reach = THROW_REACH;
	struct open_frame *first;

	if (!process_is_traced(&ids) || !IS_ARMED || !(first = first_frame_find(task)))
		return 0;
	if (bpf_get_attach_cookie(context))
		handler = reach = -1ULL;
	for (int i = 0; i < THROWN_CALLS_MAX && first->depth; i++) {
		struct open_frame *frame = frame_at(task, first, first->depth - 1);
		bool was_logging = SETTING(SET_SOFTWARE) && log_is_in_use(first);
		__u64 stack_address = frame ? frame->stack_address : 0;

		if (!frame || handler - stack_address > reach)
			break;
		report_thrown(context, frame);
		frame_pop(task, first, frame->position);
		if (SETTING(SET_SOFTWARE))
			log_leave(task, first, stack_address, was_logging);
	}
	return 0;
}

/* Inside any open call it takes a frame, wanted or not, so that its exit is not taken for another's. */
TEMPLATE int on_callee_entry(void *context)
{
	struct task_ids ids = current_ids();
	struct open_frame *first, *frame;
	__u64 task = task_key();

	if (!process_is_traced(&ids) || !IS_ARMED || !(first = first_frame_find(task)) || !first->depth)
		return 0;
	frame = frame_push(task, first, probe_of(context), stack_address_of(context, PHASE_ENTRY));
	if (!frame) {
		count_lack_of_frame(task, first);
		COUNT(unmatched, 1);
		return 0;
	}
	frame_begin(context, first, frame, &ids);
	if (!tree_join(task, first, frame) || !frame->place.number)
		return 0;
	GENERATED(GENERATED_EXAMINE, &frame->call, context);
	frame->call.time_ns = bpf_ktime_get_ns();
	return 0;
}

TEMPLATE int on_callee_exit(void *context)
{
	struct task_ids ids = current_ids();
	__u64 task = task_key(), payload_size;
	struct open_frame *first, *frame;

	if (!process_is_traced(&ids) || !IS_ARMED || !(first = first_frame_find(task)) || !first->depth)
		return 0;
	frame = frame_match(task, first, probe_of(context), stack_address_of(context, PHASE_EXIT),
			    exit_lacks_stack_pointer(context));
	if (!frame)
		return 0;
	if (frame->place.number && exit_is_believed(context, first, frame)) {
		frame->call.duration_ns = bpf_ktime_get_ns() - frame->call.time_ns;
		payload_size = GENERATED(GENERATED_EXAMINE, &frame->call, context);
		tree_append_place(task, first, frame, payload_size);
		report_callee(context, &frame->call, payload_size);
	}
	frame->place.tree = 0;
	frame_pop(task, first, frame->position);
	return 0;
}

static __always_inline __u64 probed_location(void *context)
{
	if (SETTING(SET_CONTEXT) == CONTEXT_USER)
		return bpf_get_attach_cookie(context);
	return saved_register(context, ip) - KPROBE_IP_OFFSET;
}

/* A probe of the software engine. */
TEMPLATE int on_site(void *context)
{
	struct task_ids ids = current_ids();
	bool is_traced = process_is_traced(&ids);

	if (SETTING(SET_IS_YARDSTICK))
		return 0;
	if (is_traced && IS_SWITCHED_ON && log_site(context, probed_location(context)))
		return 0;
	if (SETTING(SET_CONTEXT) != CONTEXT_USER && (!is_traced || !task_is_traced_now()))
		STATE->strays[bpf_get_smp_processor_id() % STRAY_COUNTERS].hits++;
	return 0;
}

TEMPLATE int on_gauge(void *context)
{
	struct task_ids ids = current_ids();

	if (process_is_traced(&ids) && IS_SWITCHED_ON)
		gauge_log(context, probed_location(context));
	return 0;
}

/* A hardware breakpoint. Its 0 keeps perf from writing a sample. */
TEMPLATE int on_breakpoint(void *context)
{
	struct task_ids ids = current_ids();

	if (!process_is_traced(&ids))
		return 0;
	log_site(context, saved_register(context, ip));
	gauge_log(context, saved_register(context, ip));
	return 0;
}

/* sched_switch, which comes in the task that leaves the CPU. */
TEMPLATE int on_leaving_cpu(void)
{
	blind_spell_end();
	return 0;
}

/*
 * sched_wakeup_new(child), in its parent. Every new process passes here, so a reused pid keeps no old bit. A program
 * on sched_process_fork could be preempted, and so be skipped for other forks.
 */
TEMPLATE int on_fork(__u64 *arguments)
{
	struct task_struct *child = (void *)arguments[0];
	struct task_ids parent = current_ids();
	__u32 child_pid = BPF_CORE_READ(child, tgid);
	__u64 bit = 1ULL << child_pid % 64;

	if (child_pid == parent.global_pid)
		return 0;
	if (parent.pid == SETTING(SET_OWN_PID) || belongs_to_command(parent.global_pid))
		__sync_fetch_and_or(command_word(child_pid), bit);
	else
		__sync_fetch_and_and(command_word(child_pid), ~bit);
	return 0;
}

/* sched_process_free(task): later than its exit, after which a task still calls functions. */
TEMPLATE int on_task_free(__u64 *arguments)
{
	forget_calls(arguments[0]);
	forget_calls(arguments[0] + USER_SIDE);
	return 0;
}
