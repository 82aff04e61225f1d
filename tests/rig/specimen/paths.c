// SPDX-License-Identifier: GPL-2.0
/* Functions with awkward control flow. Writing NAME:ARGUMENT to the parameter `path` calls path_NAME(ARGUMENT). */
#include <linux/delay.h>
#include <linux/irq_work.h>
#include <linux/jump_label.h>
#include <linux/module.h>
#include <linux/sched.h>
#include <linux/spinlock.h>

#include <asm/asm.h>

#include "specimen.h"

/* Canonical, and in the hole that the kernel leaves for hypervisors. */
#define UNMAPPED ((const void *)0xffff800000000000UL)

static DEFINE_STATIC_KEY_FALSE(label);
static DEFINE_SPINLOCK(lock);
static long effect;
static bool interrupt_done;

/* A store cannot become a conditional move, so this is always a branch. */
static __always_inline void branch_on(bool condition)
{
	if (condition)
		WRITE_ONCE(effect, 1);
}

static intact long path_loop(long turns)
{
	long turn;

	/* Newer compilers would make two turns of each jump. */
#pragma GCC unroll 1
	for (turn = 0; turn < turns; turn++)
		WRITE_ONCE(effect, turn);
	return turn;
}

static intact long path_switch(long choice)
{
	switch (choice) {
	case 0:
		WRITE_ONCE(effect, 7);
		fallthrough;
	case 1:
		return READ_ONCE(effect) & 1;
	case 2:
	case 3:
		WRITE_ONCE(effect, choice);
		return 20;
	case 4:
		return -EBUSY;
	case 5:
		WRITE_ONCE(effect, 0);
		return 50;
	default:
		return -EINVAL;
	}
}

static intact __attribute__((cold)) void complain(void)
{
	barrier();
}

static intact long path_cold(long rare)
{
	if (rare) {
		complain();
		branch_on(rare > 1);
	}
	return READ_ONCE(effect);
}

/* Its cold part ends the module's text, where a probe can make the kernel decode past the last page. */
static intact long path_last(long rare)
{
	if (rare) {
		complain();
		branch_on(rare > 1);
	}
	return READ_ONCE(effect);
}

static intact long path_inner(long value)
{
	branch_on(value & 4);
	return value;
}

static intact long path_middle(long value)
{
	branch_on(value & 2);
	return path_inner(value) + 1;
}

static intact long path_outer(long value)
{
	branch_on(value & 1);
	return path_middle(value) + 1;
}

static intact long path_wrapper(long value)
{
	return path_middle(value) + 1;
}

static intact long path_tail(long value)
{
	if (!value)
		return 0;
	return path_inner(value);
}

static intact long path_label(long value)
{
	if (static_branch_unlikely(&label)) {
		WRITE_ONCE(effect, value);
		return 1;
	}
	return 0;
}

static intact long path_fixup(long bad)
{
	const void *address = bad ? UNMAPPED : &effect;

	/* clang-format off */
	asm goto("1: testb $1, (%0)\n" _ASM_EXTABLE(1b, %l[fault]) : : "r"(address) : "cc" : fault);
	/* clang-format on */
	return 0;
fault:
	WRITE_ONCE(effect, 1);
	return -EFAULT;
}

static intact long path_recurse(long levels)
{
	long below = levels ? path_recurse(levels - 1) : 0;

	branch_on(levels & 1);
	OPTIMIZER_HIDE_VAR(below);
	return below + 1;
}

static void await_interrupt(void);

static intact long path_interrupted(long wait)
{
	if (wait)
		await_interrupt();
	branch_on(wait);
	return wait;
}

static intact void on_interrupt(struct irq_work *work)
{
	path_interrupted(0);
	WRITE_ONCE(interrupt_done, true);
}

static intact void await_interrupt(void)
{
	static struct irq_work work = IRQ_WORK_INIT_HARD(on_interrupt);

	WRITE_ONCE(interrupt_done, false);
	irq_work_queue(&work);
	while (!READ_ONCE(interrupt_done))
		cpu_relax();
}

/* Returns whether the task is now on another CPU. */
static intact bool migrate(bool really)
{
	int first = raw_smp_processor_id();

	if (!really)
		return false;
	set_cpus_allowed_ptr(current, cpumask_of(!first));
	msleep(20);
	return raw_smp_processor_id() != first;
}

/* Takes the same branches whether it sleeps or not, as the emulator cannot step through a sleep. */
static intact long path_sleeper(long really)
{
	bool moved;

	branch_on(really > 1);
	moved = migrate(really);
	branch_on(really < 2);
	return moved;
}

static intact long path_left(long value)
{
	branch_on(value & 2);
	return 10;
}

static intact long path_right(long value)
{
	branch_on(value & 2);
	return 20;
}

static intact long path_indirect(long value)
{
	long (*callee)(long) = value & 1 ? path_right : path_left;

	OPTIMIZER_HIDE_VAR(callee);
	branch_on(value & 4);
	return callee(value) + 1;
}

/* Its call goes through r12, and so has a prefix, which the kernel's emulation of a probed call does not expect. */
static intact long path_prefixed(long value)
{
	register long (*callee)(long) asm("r12") = value & 1 ? path_right : path_left;

	asm volatile("" : "+r"(callee));
	return callee(value) + callee(value + 2) + 1;
}

/* With the label on, the jumps of the loop could be taken for those of the pointer's target. */
static intact long path_keyed(long turns)
{
	long (*callee)(long) = path_left;

	OPTIMIZER_HIDE_VAR(callee);
	if (static_branch_unlikely(&label))
		path_loop(turns);
	return callee(turns) + 1;
}

static intact long path_locked(long value)
{
	spin_lock(&lock);
	rcu_read_lock();
	branch_on(value);
	rcu_read_unlock();
	spin_unlock(&lock);
	return value;
}

/* Not a table of pointers: a path shows the call into its function only if that is direct. */
static int call_path(const char *text, const struct kernel_param *param)
{
	char name[16];
	long argument;

	if (sscanf(text, "%15[^:]:%ld", name, &argument) != 2)
		return -EINVAL;
	if (!strcmp(name, "loop"))
		path_loop(argument);
	else if (!strcmp(name, "switch"))
		path_switch(argument);
	else if (!strcmp(name, "cold"))
		path_cold(argument);
	else if (!strcmp(name, "last"))
		path_last(argument);
	else if (!strcmp(name, "outer"))
		path_outer(argument);
	else if (!strcmp(name, "wrapper"))
		path_wrapper(argument);
	else if (!strcmp(name, "tail"))
		path_tail(argument);
	else if (!strcmp(name, "label"))
		path_label(argument);
	else if (!strcmp(name, "fixup"))
		path_fixup(argument);
	else if (!strcmp(name, "recurse"))
		path_recurse(argument);
	else if (!strcmp(name, "interrupted"))
		path_interrupted(argument);
	else if (!strcmp(name, "handler"))
		on_interrupt(NULL);
	else if (!strcmp(name, "sleeper"))
		path_sleeper(argument);
	else if (!strcmp(name, "indirect"))
		path_indirect(argument);
	else if (!strcmp(name, "prefixed"))
		path_prefixed(argument);
	else if (!strcmp(name, "keyed"))
		path_keyed(argument);
	else if (!strcmp(name, "locked"))
		path_locked(argument);
	else
		return -ENOENT;
	return 0;
}
static const struct kernel_param_ops path_ops = { .set = call_path };
module_param_cb(path, &path_ops, NULL, 0200);

static int set_label(const char *text, const struct kernel_param *param)
{
	if (sysfs_streq(text, "1"))
		static_branch_enable(&label);
	else
		static_branch_disable(&label);
	return 0;
}
static const struct kernel_param_ops label_ops = { .set = set_label };
module_param_cb(label, &label_ops, NULL, 0200);
