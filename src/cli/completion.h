/*
 * What `lbrtrace __complete WORD... LAST` tells the files in share/completion about LAST, the word being typed.
 * The first line is KIND, a tab and HEAD: the start of LAST that stays, such as "--errors=EIO,". What follows HEAD is
 *   words            one of the further lines, each NAME or NAME, a tab and a description;
 *                    no space should follow a NAME that ends in a colon
 *   files, folders   a path, which the shell completes
 *   command          part of the command after "--", which the shell completes
 */
#pragma once

#include "base/error.h"
#include "base/vec.h"

enum completion_kind {
	COMPLETE_WORDS,
	COMPLETE_FILES,
	COMPLETE_FOLDERS,
	COMPLETE_COMMAND,
};

/* Set the first two in a zeroed one. */
struct completion {
	const char *word;
	const char *rest; /* the end of `word` that an offer replaces */
	enum completion_kind kind;
	string_vec lines;
	struct arena arena;
};

/* Keeps a name if it continues the word and needs no quotes. `description` may be NULL. */
void offer(struct completion *completion, const char *name, const char *description);
void offer_all(struct completion *completion, const string_vec *names);
/* Of "a|b|c". */
void offer_choices(struct completion *completion, const char *choices);
/* Moves `rest` past the last `separator` in it, and gives what came before; NULL if there is none. */
const char *completion_pass(struct completion *completion, char separator);
/* Writes the answer to standard output, sorted and without repeats. */
must_check struct error *completion_print(struct completion *completion);
void completion_free(struct completion *completion);
