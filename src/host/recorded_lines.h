/* Gives a recording the lines, source text and names that the traced machine lacked, from the files of this one. */
#pragma once

#include "base/table.h"
#include "event/catalog.h"
#include "host/host.h"

/* Set the first four in a zeroed one. */
struct recorded_lines {
	struct host host;
	const string_vec *binaries; /* --binary */
	struct catalog *catalog;
	struct record_sink decoder; /* which fills that catalog */

	vec(struct build_id) binary_ids;
	struct table owners;	  /* vmlinux, each module and each user object */
	struct build old_vmlinux; /* made up from the symbols of a recording that names no build */
	bool has_checked_vmlinux, told_of_kernel;
	struct arena arena;
};

/* Becomes the catalog's provider. Fails if a file that the user gave cannot be read. */
must_check struct error *recorded_lines_serve(struct recorded_lines *recorded);
/* Passes records on to the decoder. Fails before the first event that would use a --vmlinux of another build. */
struct record_sink recorded_lines_sink(struct recorded_lines *recorded);
/* After the last record, names the files that the user gave in vain. */
void recorded_lines_finish(const struct recorded_lines *recorded);
void recorded_lines_close(struct recorded_lines *recorded);
