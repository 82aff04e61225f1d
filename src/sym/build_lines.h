/* The source lines of one build, by where its code was loaded, from a debug file that is checked to be of it. */
#pragma once

#include "sym/build.h"
#include "sym/debug_file.h"

/* Code of the debug file, and where it was. */
struct placement {
	uint64_t start, size, file_address;
};

/* A zeroed one has no file. */
struct build_lines {
	struct debug_file *file;
	vec(struct placement) placements; /* none if the build's addresses are hidden */
	size_t agreeing_functions;	  /* what the check rests on, where there were no two build IDs to compare */
};

/*
 * Fails if the file is of another build, or if that cannot be told. Only the DWARF of a running kernel that has no
 * build ID and hides its addresses passes unchecked, and gives no lines.
 */
must_check struct error *build_lines_open(const char *path, const struct build *build, struct build_lines *lines);
/* For a user object's own DWARF, or a debug file that is known to be its. */
must_check struct error *build_lines_open_own(const char *path, uint32_t object, struct build_lines *lines);
/* Without the source text. Says once through `log` if the file turns out to be damaged. */
bool build_lines_at(const struct build_lines *lines, uint64_t location, const struct log *log,
		    struct source_line *line);
void build_locals_at(const struct build_lines *lines, uint64_t location, local_variable_vec *locals);
struct signature build_signature_at(const struct build_lines *lines, uint64_t location);
void build_lines_close(struct build_lines *lines);
