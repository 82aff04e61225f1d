/* The text of source lines, from the files on this machine that debug symbols name. */
#pragma once

#include "host/host.h"
#include "sym/build.h"
#include "sym/debug_file.h"

/*
 * If the host wants source text, adds it to a line that `file` gave, and to its inline frames. `file` is NULL for a
 * line from a recording. `kernel` is the build of vmlinux, the same each time, or NULL for user code. The text lives
 * as long as the host, and so must the line's file names. Says once what it cannot find.
 */
void source_text_fill(struct host *host, const struct debug_file *file, const struct build *kernel,
		      struct source_line *line);
void source_texts_close(struct source_texts *texts);
