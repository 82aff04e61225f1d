/* Comparing, splitting and matching text, and suggesting the names that a user may have meant. */
#pragma once

#include <string.h>

#include "base/error.h"
#include "base/vec.h"

static inline bool text_equal(const char *a, const char *b)
{
	return a == b || (a && b && !strcmp(a, b));
}

static inline bool starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

bool ends_with(const char *text, const char *suffix);
/* Whether it can stand in a path or a pattern as one name: letters, digits and ._+~- but no leading dot. */
bool is_plain_word(const char *text);
bool has_wildcard(const char *pattern);
/* Shell wildcards. */
bool glob_match(const char *pattern, const char *text) __asm__("lbrtrace_glob_match"); /* libbpf.a has its own */
bool glob_match_any(const string_vec *patterns, const char *text);
/* The ASCII that a typographic dash, quote or space at `text` stands for, or else the byte there. */
char plain_character(const char *text, size_t *length);
/* Appends the items of a comma list, trimmed of spaces, without the empty ones. */
void split_list(const char *list, struct arena *arena, string_vec *items);

/* Writes two digits for each byte, and a NUL. */
void hex_encode(char *text, const uint8_t *bytes, size_t size);

/* "s" unless `count` is 1. */
static inline const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

#define NEAREST_MAX 3

/* Set `wanted` in a zeroed one, then offer every candidate. It keeps pointers to the candidates. */
struct nearest {
	const char *wanted;
	const char *names[NEAREST_MAX];
	unsigned int distances[NEAREST_MAX], count;
};

void nearest_offer(struct nearest *nearest, const char *candidate);
/* "did you mean a, b or c?", or NULL if nothing was close. The caller frees it. */
char *nearest_question(const struct nearest *nearest);
/* Makes that question the fix of `error`, or `otherwise` if nothing was close. */
returns_error struct error *error_suggest(struct error *error, const struct nearest *nearest, const char *otherwise);
