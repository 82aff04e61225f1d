// SPDX-License-Identifier: GPL-2.0
/* Functions to filter. Writing to the parameter `examine` calls them. */
#include <linux/delay.h>
#include <linux/module.h>

#include "operands.h"
#include "specimen.h"

#define TURNS 48

/* Calls differ only in `turn`, so one run can put another question to each. */
static intact int specimen_examine(int turn, const struct specimen_operands *s, signed char tiny, unsigned short small,
				   unsigned long huge, struct specimen_range range)
{
	return -turn;
}

static intact int specimen_shadow(int pid, int cpu)
{
	return pid + cpu;
}

static intact int specimen_advance(int *counter, unsigned int sleep_ms)
{
	if (sleep_ms)
		msleep(sleep_ms);
	return ++*counter;
}

static int examine(const char *text, const struct kernel_param *param)
{
	int counter = 0;

	for (int turn = 0; turn < TURNS; turn++)
		specimen_examine(turn, arguments.s, arguments.tiny, arguments.small, arguments.huge, arguments.range);
	specimen_shadow(-5, -6);
	while (counter < 4)
		specimen_advance(&counter, counter == 2 ? 300 : 0);
	return 0;
}
static const struct kernel_param_ops examine_ops = { .set = examine };
module_param_cb(examine, &examine_ops, NULL, 0200);
