/* What lbrtrace says on standard error. */
#pragma once

#include "base/error.h"

/* It may end in a progress line that the next message overwrites. */
struct console {
	bool is_terminal, shows_progress;
};

/* The `write` of a log whose context is a console. */
void console_write(void *context, enum log_level level, const char *message);
void print_error(const struct log *log, const struct error *error);
void show_libbpf_warnings(bool shown);
