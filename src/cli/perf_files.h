/* Finds, on this machine, the files of the very build that a perf.data names. */
#pragma once

#include "host/host.h"
#include "store/perf/objects.h"
#include "sym/elf_image.h"
#include "sym/kallsyms.h"

struct perf_file {
	struct elf_image image;
	char *path; /* NULL if none was found */
};

/* Set the first four in a zeroed one. */
struct perf_files {
	const struct host *host;
	const string_vec *binaries; /* --binary */
	const struct perf_object *object;
	const char *build_id;

	struct perf_file code, dwarf; /* they may be one file */
	struct error *refusal;	      /* of the first file that exists but will not do */
};

/* Without a recorded build ID, it takes only a file that the user gave, and says that it cannot check it. */
void perf_files_search(struct perf_files *files);
/* Asks the debuginfod servers, if there are any and DWARF is still missing. */
void perf_files_download(struct perf_files *files);
/* The kernel's table as perf saved it, or that of the running kernel if it is the same build. */
must_check bool perf_files_kallsyms(const struct perf_files *files, struct kallsyms *table);
void perf_files_close(struct perf_files *files);
