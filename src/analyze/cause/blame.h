/* How likely it is that one of a command's failed calls is the reason why the command failed. */
#pragma once

#include "analyze/cause/failure.h"

struct blame {
	int weight;   /* 0 or less for a call that looks harmless */
	bool is_told; /* the program's own words speak of it */
};

/* `complaints` is what the command wrote next. `is_search` if it tried the same name in several folders. */
struct blame blame_weigh(const struct failure *failure, const char *complaints, bool is_search);
/* Whether working programs get this result all the time, as when they poll, wait or probe. */
bool failure_is_routine(const struct failure *failure);
/* Equal for one file name in any folder, or 0 if the call names no file. */
uint64_t failure_file_name(const struct failure *failure);
