// SPDX-License-Identifier: GPL-2.0
/*
 * Functions for many callers at once, which a parameter's lock would not let in. A call's ticket decides its result,
 * and its path spells the ticket's four lowest bits in calls of crowd_zero() and crowd_one().
 */
#include <linux/completion.h>
#include <linux/delay.h>
#include <linux/hrtimer.h>
#include <linux/module.h>
#include <linux/proc_fs.h>
#include <linux/sched/signal.h>
#include <linux/version.h>

#include "crowd.h"
#include "specimen.h"

#define TIMER_PAUSE_NS 300000
#define ASLEEP (-1)

static DECLARE_COMPLETION(gate);
static atomic_t sleepers;
static struct hrtimer timer;
static long timer_ticket;

static intact void crowd_zero(void)
{
	barrier();
}

static intact void crowd_one(void)
{
	barrier();
}

static __always_inline void spell(bool bit)
{
	if (bit)
		crowd_one();
	else
		crowd_zero();
}

static intact void crowd_sleep(void)
{
	atomic_inc(&sleepers);
	wait_for_completion_killable(&gate);
}

static intact long crowd_work(long ticket, long levels)
{
	spell(ticket & 1);
	spell(ticket & 2);
	if (levels == ASLEEP)
		crowd_sleep();
	else if (levels > 1)
		crowd_work(ticket + 1, levels - 1);
	spell(ticket & 4);
	spell(ticket & 8);
	return CROWD_RESULT(ticket);
}

/* Being variadic, it takes no trampoline. */
static intact long crowd_probed(long ticket, long levels, ...)
{
	spell(ticket & 1);
	spell(ticket & 2);
	crowd_work(ticket, levels);
	spell(ticket & 4);
	spell(ticket & 8);
	return CROWD_RESULT(ticket);
}

static enum hrtimer_restart on_timer(struct hrtimer *expired)
{
	crowd_probed(timer_ticket++, 1);
	hrtimer_set_expires(expired, ktime_add_ns(ktime_get(), TIMER_PAUSE_NS));
	return HRTIMER_RESTART;
}

static long wake_sleepers(long count)
{
	while (atomic_read(&sleepers) < count)
		if (msleep_interruptible(10))
			return -EINTR;
	complete_all(&gate);
	return 0;
}

static long on_request(struct file *file, unsigned int request, unsigned long argument)
{
	switch (request) {
	case CROWD_CALL:
		return crowd_probed(argument, 1);
	case CROWD_SLEEP:
		return crowd_probed(argument, ASLEEP);
	case CROWD_RECURSE:
		return crowd_probed(argument, CROWD_LEVELS);
	case CROWD_WAKE:
		return wake_sleepers(argument);
	case CROWD_START_TIMER:
		timer_ticket = argument;
		hrtimer_start(&timer, TIMER_PAUSE_NS, HRTIMER_MODE_REL_PINNED_HARD);
		return 0;
	case CROWD_STOP_TIMER:
		hrtimer_cancel(&timer);
		return timer_ticket;
	default:
		return -ENOTTY;
	}
}

static int on_open(struct inode *inode, struct file *file)
{
	atomic_set(&sleepers, 0);
	reinit_completion(&gate);
	return 0;
}

static int add_crowd(void)
{
	static const struct proc_ops operations = { .proc_open = on_open, .proc_ioctl = on_request };

#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 13, 0)
	hrtimer_setup(&timer, on_timer, CLOCK_MONOTONIC, HRTIMER_MODE_REL_PINNED_HARD);
#else
	hrtimer_init(&timer, CLOCK_MONOTONIC, HRTIMER_MODE_REL_PINNED_HARD);
	timer.function = on_timer;
#endif
	return proc_create("lbr_crowd", 0600, NULL, &operations) ? 0 : -ENOMEM;
}
module_init(add_crowd);

/* Not __exit, whose section would follow the function that has to end the module's text. */
static void remove_crowd(void)
{
	remove_proc_entry("lbr_crowd", NULL);
	hrtimer_cancel(&timer);
}
module_exit(remove_crowd);
