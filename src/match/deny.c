#include "match/deny.h"

#include "base/text.h"

struct denial {
	const char *reason;
	const char *const *patterns;
};

#define PATTERNS(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* A hook on these can hang the machine, or hit itself. */
static const struct denial denials[] = {
	{ "it is part of spinlocks, which hooks take themselves",
	  PATTERNS("_raw_spin_*", "_raw_read_*", "_raw_write_*", "do_raw_*", "*queued_spin_*", "queued_read_lock*",
		   "queued_write_lock*", "*resilient_*spin*", "pv_hash", "pv_unhash", "kvm_wait", "kvm_kick_cpu",
		   "*pv_*vcpu_is_preempted*", "*kvm_vcpu_is_preempted", "in_lock_functions", "lock_acquire",
		   "lock_release", "lockdep_*") },
	{ "it is part of RCU, which every hook runs under",
	  PATTERNS("rcu_*", "__rcu_*", "ct_irq_*", "ct_nmi_*", "ct_idle_*", "*context_tracking*") },
	{ "hooks call it on their way in or out",
	  PATTERNS("migrate_disable", "migrate_enable", "preempt_count_*", "preempt_schedule*",
		   "*debug_smp_processor_id", "*sched_clock*", "*_cant_sleep", "*_cant_migrate") },
	{ "it is part of the machinery that runs hooks",
	  PATTERNS("__bpf_prog_enter*", "__bpf_prog_exit*", "__bpf_tramp_*", "bpf_trampoline_*", "trace_call_bpf",
		   "*kprobe*", "*kretprobe*", "*fprobe*", "*rethook*", "*ftrace*", "*fgraph*", "*objpool*",
		   "*text_poke*", "poke_int3_*", "do_sync_core", "*optprobe*", "optimized_callback",
		   "*bpf_prog_inc_misses*", "*is_endbr", "*rht_bucket_nested", "trace_clock_local", "bpf_trace_run*",
		   "__bpf_trace_*", "__traceiter_*", "perf_trace_buf_*", "perf_trace_run_bpf_submit",
		   "perf_trace_sys_*", "perf_swevent_*_recursion_context", "perf_tp_event", "__srcu_read_*") },
	{ "lbrtrace's own hooks call it",
	  PATTERNS("bpf_get_current_*", "bpf_get_smp_processor_id", "bpf_ktime_get_*", "ktime_get_mono_fast_ns",
		   "read_tsc", "read_hpet", "acpi_pm_read*", "kvm_clock_get_cycles", "pvclock_clocksource_read*",
		   "bpf_get_attach_cookie*", "bpf_get_func_ip*", "*bpf_get_stack*", "bpf_probe_read*",
		   "bpf_get_branch_snapshot", "*_snapshot_*branch_stack", "*bpf_ringbuf_*",
		   "bpf_current_task_under_cgroup", "bpf_map_lookup_elem", "bpf_map_update_elem", "bpf_map_delete_elem",
		   "*htab_*", "lookup_*elem_raw", "*array_map_lookup_elem", "*pcpu_freelist_*", "*_nofault",
		   "*_nofault_allowed", "*irq_work_queue*", "arch_irq_work_raise", "bpf_task_pt_regs",
		   "bpf_copy_from_user") },
	{ "hooks call it to walk the stack",
	  PATTERNS("*perf_callchain", "perf_callchain_kernel", "get_callchain_entry", "put_callchain_entry",
		   "__unwind_start", "unwind_next_frame", "unwind_get_return_address*", "*orc_find", "get_stack_info*",
		   "*kernel_text_address", "core_kernel_text", "is_bpf_text_address", "bpf_ksym_find",
		   "is_module_text_address", "__module_text_address", "__module_address", "__is_insn_slot_addr",
		   "callchain_store", "callchain_finalize", "stack_access_ok", "in_gate_area_no_mm", "mod_find",
		   "bpf_has_frame_pointer") },
	{ "it is the XDP dispatcher, whose entry the kernel patches for its own use", PATTERNS("bpf_dispatcher_*") },
	{ "it runs while the CPU is idle, starting or stopping, when hooks are not safe",
	  PATTERNS("*default_idle*", "arch_cpu_idle*", "*mwait_idle*", "intel_idle*", "acpi_idle_*", "acpi_safe_halt",
		   "cpu_idle_poll", "poll_idle", "cpuidle_enter*", "*play_dead*", "start_secondary", "cpu_init*",
		   "stop_this_cpu", "*_processor_state", "machine_kexec", "relocate_kernel") },
	{ "it switches stacks, so its return belongs to another task", PATTERNS("__switch_to*", "ret_from_fork*") },
};

/* Inside these the kernel would skip some probes and not others, or a breakpoint would be hit by its own handler. */
static const struct denial path_denials[] = {
	{ "it switches BPF programs off for part of its work",
	  PATTERNS("bpf_map_update_value", "bpf_map_copy_value", "map_delete_elem", "map_lookup_and_delete_elem",
		   "generic_map_*_batch", "__sys_bpf", "bpf_overflow_handler", "__perf_event_overflow") },
	{ "breakpoints pass through it", PATTERNS("*int3*", "notify_die", "*notifier_call_chain", "*search_e*table*") },
	{ "it switches tasks or address spaces", PATTERNS("__schedule", "switch_mm*", "finish_task_switch*") },
};

/* All return hooks of a survey share one pool. Its update starts over after each trap that uses it too. */
static const struct denial survey_denials[] = {
	{ "debug traps pass through it", PATTERNS("notify_die", "*notifier_call_chain", "*_exceptions_notify") },
};

static const struct denial tracepoint_denials[] = {
	{ "it fires inside spinlocks, which hooks take themselves", PATTERNS("contention_*") },
	{ "it fires inside locks, which hooks take themselves",
	  PATTERNS("lock_acquire*", "lock_contended", "lock_release") },
	{ "delivering an event fires it again", PATTERNS("irq_work_*") },
	{ "hooks switch interrupts off and on themselves", PATTERNS("irq_disable", "irq_enable") },
	{ "hooks switch preemption off and on themselves", PATTERNS("preempt_disable", "preempt_enable") },
};

/* A return probe replaces the address that the function returns to. These names are without leading underscores. */
static const struct denial return_probe_denials[] = {
	{ "it is not called, so it has no return address",
	  PATTERNS("start", "dl_start_user", "dl_runtime_*", "restore_rt", "start_context") },
	{ "it returns twice or on another stack", PATTERNS("setjmp", "sigsetjmp", "vfork", "libc_vfork", "clone",
							   "clone3", "getcontext", "setcontext", "swapcontext") },
	{ "it looks at its return address",
	  PATTERNS("dlopen", "dlmopen", "dlsym", "dlvsym", "dl_iterate_phdr", "mcount", "fentry__",
		   "x86_indirect_thunk*", "x86_return_thunk", "morestack*") },
	{ "it unwinds the stack", PATTERNS("Unwind_RaiseException", "Unwind_Resume*", "Unwind_ForcedUnwind",
					   "Unwind_Backtrace", "cxa_throw", "cxa_rethrow", "backtrace", "pthread_exit",
					   "pthread_unwind*", "uw_init_context*", "unw_getcontext", "rust_panic") },
};

/* A pattern that starts with a star makes fnmatch() slow, and all of these are plain words between stars. */
static bool matches(const char *pattern, const char *name)
{
	char word[32];
	size_t length;

	if (*pattern != '*')
		return *pattern == *name && glob_match(pattern, name);
	length = strcspn(pattern + 1, "*");
	memcpy(word, pattern + 1, length);
	word[length] = '\0';
	return strstr(name, word) && glob_match(pattern, name);
}

static const char *find_reason(const struct denial *table, size_t count, const char *name)
{
	for (size_t i = 0; i < count; i++)
		for (const char *const *pattern = table[i].patterns; *pattern; pattern++)
			if (matches(*pattern, name))
				return table[i].reason;
	return NULL;
}

/* A compiler's copy or part of a function is denied with it. */
const char *denial_reason(const char *name)
{
	cleanup_free char *plain = xstrndup(name, strcspn(name, "."));

	return find_reason(denials, COUNT_OF(denials), plain);
}

const char *path_denial_reason(const char *name)
{
	return find_reason(path_denials, COUNT_OF(path_denials), name);
}

const char *survey_denial_reason(const char *name)
{
	return denial_reason(name) ?: find_reason(survey_denials, COUNT_OF(survey_denials), name);
}

const char *tracepoint_denial_reason(const char *name)
{
	return find_reason(tracepoint_denials, COUNT_OF(tracepoint_denials), name);
}

const char *return_probe_denial_reason(const char *name)
{
	const char *bare = name + strspn(name, "_");
	cleanup_free char *plain = xstrndup(bare, strcspn(bare, "@."));

	/* Unlike _start, this is an ordinary name. */
	if (text_equal(name, "start"))
		return NULL;
	return find_reason(return_probe_denials, COUNT_OF(return_probe_denials), plain);
}
