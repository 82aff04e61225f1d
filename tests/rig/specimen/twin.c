// SPDX-License-Identifier: GPL-2.0
/* A second static function named specimen_twin, with another prototype. */
#include "specimen.h"

static intact long specimen_twin(long left, long right)
{
	return left * right;
}

long call_other_twin(void)
{
	return specimen_twin(6, 7);
}
