/*
 * LLVM's GSYM format, which holds the functions, lines and inlined calls of a linked file in a fraction of the size of
 * its DWARF. It has no columns and no types. Nothing in the file is trusted.
 */
#pragma once

#include "base/error.h"
#include "sym/build_id.h"
#include "sym/place.h"
#include "sym/source_files.h"

struct gsym;

/* By the first bytes of an unpacked file. */
bool is_gsym(int fd);
/* `path` is for messages and outlives the result. The names of source files are kept in `files`. */
must_check struct error *gsym_open(const char *path, int fd, struct source_files *files, struct gsym **gsym);
/* Empty if the converter did not find it, as with a vmlinux. */
const struct build_id *gsym_build_id(const struct gsym *gsym);
/* The functions by address. NULL past the last. */
const char *gsym_function(const struct gsym *gsym, size_t index, uint64_t *address);
/* Sets the name, the start and the size. */
bool gsym_function_at(const struct gsym *gsym, uint64_t address, struct symbol *function);
/* Leaves `line` alone if the address has none, or if its function is damaged, which is the error. */
must_check struct error *gsym_line_at(struct gsym *gsym, uint64_t address, struct arena *arena,
				      struct source_line *line);
void gsym_close(struct gsym *gsym);
