/* A function that can fail returns an error, or NULL on success. Whoever receives one owns it. */
#pragma once

#include "base/memory.h"

struct error {
	char *message; /* the cause: lower case, no full stop */
	char *fix;     /* what the user can do about it, or NULL */
	char *excerpt; /* lines that show where in the input, already safe to print, or NULL */
	int code;      /* an errno value, or 0 */
	bool usage;    /* the command line is wrong */
};

#define returns_error must_check __attribute__((returns_nonnull))

returns_error struct error *error_new(const char *format, ...) printf_like(1, 2);
/* Appends the text of errno value `code` to the message. */
returns_error struct error *error_os(int code, const char *format, ...) printf_like(2, 3);
returns_error struct error *error_usage(const char *format, ...) printf_like(1, 2);
/* Puts "CONTEXT: " before the message. */
returns_error struct error *error_wrap(struct error *error, const char *format, ...) printf_like(2, 3);
/* Sets or replaces the fix. */
returns_error struct error *error_fix(struct error *error, const char *format, ...) printf_like(2, 3);
/* For an error that is kept to be given again. */
returns_error struct error *error_copy(const struct error *error);
/* Frees `error` and returns its message and fix as one line that lives in `arena`. */
const char *error_to_text(struct error *error, struct arena *arena);
/* Keeps the earlier of two errors, either of which may be NULL. */
must_check struct error *error_first(struct error *first, struct error *second);
void error_free(struct error *error);

/* Where lower layers send what the user should know although the run goes on. */
enum log_level {
	LOG_NOTICE,   /* always shown */
	LOG_DEBUG,    /* shown with -v */
	LOG_PROGRESS, /* replaced by the next message on a terminal */
};

struct log {
	void (*write)(void *context, enum log_level level, const char *message);
	void *context;
	bool verbose;
};

/* `log` may be NULL, which drops the message. */
void log_notice(const struct log *log, const char *format, ...) printf_like(2, 3);
void log_debug(const struct log *log, const char *format, ...) printf_like(2, 3);
void log_progress(const struct log *log, const char *format, ...) printf_like(2, 3);
/* Takes the last progress line away. To the log it is an empty one. */
void log_progress_end(const struct log *log);
/* Reports "CONSEQUENCE: message; fix" as a notice and frees `error`. */
void log_error(const struct log *log, struct error *error, const char *consequence);
