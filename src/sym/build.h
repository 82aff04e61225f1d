/*
 * Which build some code was, and where it was loaded. That is enough to find its debug symbols, on the traced machine
 * or on the one that reads a recording.
 */
#pragma once

#include <string.h>

#include "sym/build_id.h"

/* A section or a function, and where it was in memory. */
struct landmark {
	const char *name;
	uint64_t address;
};

struct landmarks {
	const struct landmark *items;
	size_t count;
};

struct build {
	uint32_t object;	   /* the number of a user object; 0 for vmlinux and modules */
	const char *name;	   /* of a module, or the path of a user object; NULL for vmlinux */
	struct build_id id;	   /* empty if it has none, or it could not be read */
	struct landmarks sections; /* of vmlinux or a module; none if their addresses are hidden */

	/* Only vmlinux has these. A text is empty where it is unknown. */
	struct landmarks functions; /* a few from all over its code, by which a file without a build ID is checked */
	const char *release;	    /* as in `uname -r` */
	const char *version;	    /* as its Makefile had it: "6.12.9" */
	const char *distribution;   /* whose packages the machine takes: "debian", "ubuntu", "fedora" or "suse" */
};

static inline bool build_is_vmlinux(const struct build *build)
{
	return !build->object && !build->name;
}

/* The length of "6.12" in "6.12.9-amd64". */
static inline int series_length(const char *release)
{
	static const char digits[] = "0123456789";
	size_t major = strspn(release, digits);

	return (int)(release[major] == '.' ? major + 1 + strspn(release + major + 1, digits) : major);
}
