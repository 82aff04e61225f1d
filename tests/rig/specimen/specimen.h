/* SPDX-License-Identifier: GPL-2.0 */
#pragma once

/* Keeps a function whole: not inlined, not cloned, and called by the standard convention. */
#define intact __attribute__((__noipa__))

long call_other_twin(void);
