/* Source lines for kernel addresses, and the debug files that they come from. These live as long as the host. */
#pragma once

#include "host/host.h"
#include "sym/locals.h"
#include "sym/place.h"
#include "sym/signature.h"

/* False if the line is unknown; for lack of debug symbols it says why, once per object, through the log. */
bool kernel_line_at(struct host *host, uint64_t address, struct source_line *line);
/* Appends those that its debug symbols know, if there are any. */
void kernel_locals_at(struct host *host, uint64_t address, local_variable_vec *locals);
/* Without debug symbols, it has no prototype. */
struct signature kernel_signature(struct host *host, const struct symbol *function);
/* The debug file of vmlinux (`module` NULL) or a module, checked to be of its build, or why there is none and the fix.
 */
must_check struct error *kernel_debug_file(struct host *host, const char *module, const char **path);
/* Whether the debug symbols know a function of this name that was only ever inlined. May take seconds. */
bool kernel_function_was_inlined(struct host *host, const char *name);

void kernel_lines_close(struct kernel_lines *lines);
