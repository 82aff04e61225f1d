#include "analyze/slow/timeline.h"

#include "analyze/cause/failure.h"
#include "base/text.h"

/* Beyond these, all is forgotten: calls that never end, or that the kernel did not report, leave theirs behind. */
#define SPELLS_MAX (1 << 20)
#define OFF_CPU_MAX 65536
#define STACKS_MAX 65536
#define TRACER_COMM "lbrtrace"

enum switch_argument {
	SWITCH_PREEMPTS,
	SWITCH_PREVIOUS,
	SWITCH_NEXT,
	SWITCH_STATE,
};

struct absence {
	uint32_t tid;
	struct spell spell;
	uint64_t woken_ns;	 /* 0 until then */
	struct rouser at_waking; /* the task that ran on `waking_cpu` then */
	uint16_t waking_cpu;
};

static uint64_t argument(const struct event *event, size_t index)
{
	return index < event->probe->field_count ? field_number(&event->probe->fields[index], event->payload) : 0;
}

static void forget_spells(struct timelines *timelines)
{
	table_each (slot, &timelines->by_tid) {
		vec_free((spell_vec *)slot->value);
		free(slot->value);
	}
	table_free(&timelines->by_tid);
	timelines->spell_count = 0;
}

static void forget_absences(struct timelines *timelines)
{
	table_each (slot, &timelines->off_cpu)
		free(slot->value);
	table_free(&timelines->off_cpu);
}

static void add_spell(struct timelines *timelines, uint32_t tid, struct spell spell)
{
	if (timelines->spell_count++ == SPELLS_MAX)
		forget_spells(timelines);
	if (!table_get(&timelines->by_tid, tid))
		table_put(&timelines->by_tid, tid, xcalloc(1, sizeof(spell_vec)));
	vec_push((spell_vec *)table_get(&timelines->by_tid, tid), spell);
}

/* A return address may be the start of the next function, so each becomes the last byte of its call. */
static struct frames keep_frames(struct timelines *timelines, const struct event *event,
				 const struct findings *findings, bool is_tick)
{
	size_t in_kernel = findings->has_stack ? findings->stack.count : 0;
	cleanup_vec u64_vec frames = { 0 };

	for (size_t i = event->user_stack_count; i-- > 0;)
		if (event->user_stack[i].location)
			vec_push(&frames, event->user_stack[i].location - (i || in_kernel));
	for (size_t i = in_kernel; i-- > 0;)
		vec_push(&frames, findings->stack.items[i] - (i || !is_tick));
	if (!frames.count || timelines->stacks.rows.count == STACKS_MAX)
		return (struct frames){ 0 };
	return (struct frames){
		(const void *)tally_add(&timelines->stacks, frames.items, frames.count * sizeof(uint64_t))->key,
		frames.count
	};
}

bool is_kernel_function_named(const struct symbol *function, const char *const *patterns)
{
	for (; function && function->kind == SYMBOL_KERNEL && *patterns; patterns++)
		if (glob_match(*patterns, function->name))
			return true;
	return false;
}

static bool has_name(struct catalog *catalog, uint64_t frame, const char *const *patterns)
{
	return is_kernel_function_named(catalog_symbol(catalog, frame), patterns);
}

static struct rouser task_of(const struct call_record *call)
{
	struct rouser task = { .pid = call->pid };

	memcpy(task.comm, call->comm, COMM_SIZE - 1);
	return task;
}

/* An interrupt is named after the first function in it that does more than hand interrupts out. */
static struct rouser rouser_of(struct catalog *catalog, const struct event *event, const struct findings *findings)
{
	static const char *const deferred[] = { "*handle_softirqs", "__do_softirq", NULL };
	static const char *const dispatchers[] = { "*timer_interrupt",	  "*irq_exit*",	 "*softirq*",
						   "*handle_*irq*",	  "*run_timer*", "call_timer_fn",
						   "*hrtimer_run_queues", "*smp_call_*", "tasklet_action*",
						   "*_complete_reqs",	  NULL };
	struct rouser rouser = task_of(event->call);
	size_t count = findings->has_stack ? findings->stack.count : 0, entry = 0;

	while (entry < count && !has_name(catalog, findings->stack.items[entry] - 1, deferred) &&
	       !has_name(catalog, findings->stack.items[entry] - 1, arch.interrupt_entries))
		entry++;
	while (entry < count && entry &&
	       (has_name(catalog, findings->stack.items[entry] - 1, dispatchers) ||
		has_name(catalog, findings->stack.items[entry] - 1, arch.interrupt_plumbing)))
		entry--;
	if (entry == count)
		return rouser;
	return (struct rouser){ catalog_symbol(catalog, findings->stack.items[entry] - 1), .comm = "interrupt" };
}

static bool is_in_tracer(struct catalog *catalog, struct frames frames)
{
	static const char *const patterns[] = { "*uprobe*", "*kprobe*", "*xol_*", NULL };

	for (size_t i = 0; i < frames.count; i++)
		if (has_name(catalog, frames.items[i], patterns) ||
		    has_name(catalog, frames.items[i], arch.probe_traps))
			return true;
	return false;
}

static void leave_cpu(struct timelines *timelines, const struct event *event, const struct findings *findings)
{
	bool sleeps = !argument(event, SWITCH_PREEMPTS) && argument(event, SWITCH_STATE);
	struct absence absence = { event->call->tid,
				   .spell = { sleeps ? ASLEEP : RUNNABLE, event->call->time_ns,
					      .frames = keep_frames(timelines, event, findings, false) } };

	if (timelines->off_cpu.count == OFF_CPU_MAX)
		forget_absences(timelines);
	absence.spell.is_tracers = sleeps && is_in_tracer(timelines->catalog, absence.spell.frames);
	free(table_remove(&timelines->off_cpu, argument(event, SWITCH_PREVIOUS)));
	table_put(&timelines->off_cpu, argument(event, SWITCH_PREVIOUS), xmemdup(&absence, sizeof(absence)));
}

static void return_to_cpu(struct timelines *timelines, const struct event *event)
{
	cleanup_free struct absence *absence = table_remove(&timelines->off_cpu, argument(event, SWITCH_NEXT));
	uint64_t now = event->call->time_ns;
	struct spell spell;

	if (!absence || now < absence->spell.start_ns)
		return;
	spell = absence->spell;
	if (spell.activity == ASLEEP) {
		spell.ns = MIN(MAX(absence->woken_ns ?: now, spell.start_ns), now) - spell.start_ns;
		add_spell(timelines, absence->tid, spell);
		spell.start_ns += spell.ns;
	}
	spell.activity = RUNNABLE;
	spell.ns = now - spell.start_ns;
	spell.rouser = task_of(event->call);
	if (absence->at_waking.pid && absence->waking_cpu == event->call->cpu)
		spell.first = absence->at_waking;
	spell.is_tracers |= text_equal(spell.rouser.comm, TRACER_COMM);
	add_spell(timelines, absence->tid, spell);
}

void timelines_take(struct timelines *timelines, const struct event *event, const struct findings *findings)
{
	struct absence *woken = table_get(&timelines->off_cpu, argument(event, 0));
	struct spell tick = { RUNNING, event->call->time_ns, .ns = timelines->tick_ns };

	if (text_equal(event->probe->name, SWITCH_PROBE)) {
		return_to_cpu(timelines, event);
		leave_cpu(timelines, event, findings);
	} else if (text_equal(event->probe->name, TICK_PROBE)) {
		tick.frames = keep_frames(timelines, event, findings, true);
		tick.is_tracers = is_in_tracer(timelines->catalog, tick.frames);
		add_spell(timelines, event->call->tid, tick);
	} else if (woken && !woken->woken_ns) {
		woken->woken_ns = event->call->time_ns;
		woken->at_waking = task_of(event->call);
		woken->waking_cpu = event->call->cpu;
		woken->spell.rouser = rouser_of(timelines->catalog, event, findings);
	}
}

void timelines_of_call(struct timelines *timelines, const struct call_record *call, spell_vec *spells)
{
	spell_vec *own = table_get(&timelines->by_tid, call->tid);

	if (!own)
		return;
	vec_each (spell, own)
		if (spell->start_ns >= call->time_ns - call->duration_ns && spell->start_ns <= call->time_ns)
			vec_push(spells, *spell);
	if (!(call->flags & CALL_IS_OUTERMOST))
		return;
	timelines->spell_count -= MIN(own->count, timelines->spell_count);
	own->count = 0;
}

void timelines_free(struct timelines *timelines)
{
	forget_spells(timelines);
	forget_absences(timelines);
	tally_free(&timelines->stacks);
}
