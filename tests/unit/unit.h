/* cmocka, and assertions about errors. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/error.h"

static inline void assert_ok(struct error *error)
{
	if (error)
		fail_msg("unexpected error: %s", error->message);
}

/* Asserts that the message or the fix contains `part`, and frees the error. */
static inline void assert_error(struct error *error, const char *part)
{
	if (!error)
		fail_msg("no error, expected one with '%s'", part);
	else if (!strstr(error->message, part) && !(error->fix && strstr(error->fix, part)))
		fail_msg("'%s' is not in '%s'", part, error->message);
	error_free(error);
}
