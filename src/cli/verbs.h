/* The first word of a command line. */
#pragma once

#include "cli/invocation.h"

/* Runs the verb that it names, or trace. */
must_check struct error *run_verb(struct invocation *invocation);
