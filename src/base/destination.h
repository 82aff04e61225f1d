/*
 * Where a file is to be written. The path is walked one name at a time, through descriptors, so that nothing which
 * another user planted in a folder that anyone can write to is followed or opened, even if it changes meanwhile.
 */
#pragma once

#include <sys/stat.h>

#include "base/error.h"

struct destination {
	const char *path;   /* as the user gave it */
	int folder;	    /* for openat() and its like */
	char *name;	    /* in that folder, once links are resolved */
	struct stat status; /* of what has that name; st_mode is 0 for nothing, and S_IFLNK for a descriptor in /proc */
};

/* Close it after a failure too. */
must_check struct error *destination_find(struct destination *destination, const char *path);
/* Opens for writing what is there, without emptying it, or else creates a file. */
must_check struct error *destination_open(const struct destination *destination, int *fd);
/* Creates a file in the same folder, under a name that cannot be guessed. The caller frees `*name`. */
must_check struct error *destination_create_beside(const struct destination *destination, mode_t mode, char **name,
						   int *fd);
/* Removes such files of runs that were killed. */
void destination_sweep(const struct destination *destination, const struct log *log);
/* Safe on a zeroed one. */
void destination_close(struct destination *destination);

/* Whether another file can take its place: it is a regular file, or not there. */
static inline bool destination_is_replaceable(const struct destination *destination)
{
	return !destination->status.st_mode || S_ISREG(destination->status.st_mode);
}
