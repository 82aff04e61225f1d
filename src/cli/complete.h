/* What may come next on a command line. It attaches nothing, and offers what it can read without a word on the rest. */
#pragma once

#include "cli/options.h"

/* Answers for invocation->completion. `pending` is the option that still lacks its value, or NULL. */
void complete_word(const struct invocation *invocation, const struct syntax *syntax, const struct option_spec *pending);
/* By what the help calls the value, such as SYSCALL. */
void complete_value(struct completion *completion, const char *value, bool all_modules);
