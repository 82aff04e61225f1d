/* Undoes what word processors, web pages and Windows do to a command line. Results live in `arena` or in `text`. */
#pragma once

#include "base/error.h"

/* Without the carriage return that a script with CRLF lines leaves on its last word. */
const char *pasted_line_end(const char *text, struct arena *arena);
/* With ASCII for typographic dashes and spaces. Not for names and paths, which may hold those. */
const char *pasted_punctuation(const char *text, struct arena *arena);
/* Takes off a pair of typographic quotes, which the shell did not know as quotes. An error if it split them. */
must_check struct error *pasted_unquote(const char **text, struct arena *arena);
