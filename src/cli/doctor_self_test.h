/* The report of `doctor --self-test`, made to be pasted into a bug. */
#pragma once

#include "cli/output.h"
#include "doctor/self_test.h"

void put_self_test(struct output *output, enum output_format format, const struct self_test *test);
