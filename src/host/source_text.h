/* The text of source lines, from the files on this machine that debug symbols name. */
#pragma once

#include "host/host.h"
#include "sym/debug_file.h"

/*
 * If the host wants source text, adds it to a line that `file` gave, and to its inline frames. `kind` is SYMBOL_KERNEL
 * or SYMBOL_USER. The text lives as long as the host, and so must `file`. Says once what it cannot find.
 */
void source_text_fill(struct host *host, const struct debug_file *file, enum symbol_kind kind,
		      struct source_line *line);
void source_texts_close(struct source_texts *texts);
