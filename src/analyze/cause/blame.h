/* How likely it is that one of a command's failed calls is the reason why the command failed. */
#pragma once

#include "analyze/cause/failure.h"

struct blame {
	int weight;   /* 0 or less for a call that looks harmless */
	bool is_told; /* the program's own words speak of it */
};

struct circumstances {
	bool is_search;	   /* the command tried the same name in several folders */
	bool names_writer; /* its file has the name of a program that complained, and signed with that name */
	bool is_last;	   /* it came once, and after it there were only missing files and routine results */
};

/* `complaints` is what the command wrote next. */
struct blame blame_weigh(const struct failure *failure, const char *complaints, struct circumstances around);
bool failure_looks_for_file(const struct failure *failure);
/* Whether working programs get this result all the time, as when they poll, wait or probe. */
bool failure_is_routine(const struct failure *failure);
/* Equal for one file name in any folder, or 0 if the call names no file. */
uint64_t failure_file_name(const struct failure *failure);
