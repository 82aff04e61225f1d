/* SPDX-License-Identifier: GPL-2.0 */
/* The ioctls of /proc/lbr_crowd. */
#pragma once

enum crowd_request {
	CROWD_CALL = 0x1b00, /* the argument is the ticket */
	CROWD_SLEEP,	     /* the same, and each call sleeps until CROWD_WAKE */
	CROWD_RECURSE,	     /* the same, CROWD_LEVELS deep */
	CROWD_WAKE,	     /* once as many sleep as the argument says */
	CROWD_START_TIMER,   /* which calls from interrupts on this CPU, with tickets from the argument on */
	CROWD_STOP_TIMER,    /* returns its next ticket */
};

#define CROWD_LEVELS 70
#define CROWD_RESULT(ticket) (3 * (ticket) + 1)
