#include "base/text.h"

#include <ctype.h>
#include <fnmatch.h>

#include "base/buffer.h"

#define NEAREST_LENGTH_MAX 96

bool ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text), suffix_length = strlen(suffix);

	return length >= suffix_length && !strcmp(text + length - suffix_length, suffix);
}

bool is_plain_word(const char *text)
{
	static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._+~-";

	return *text && *text != '.' && !text[strspn(text, allowed)];
}

bool has_wildcard(const char *pattern)
{
	return strpbrk(pattern, "*?[");
}

bool glob_match(const char *pattern, const char *text)
{
	/* Most of a hundred thousand symbols differ in the literal start, which is far cheaper than fnmatch(). */
	while (*pattern && *pattern == *text && !strchr("*?[\\", *pattern)) {
		pattern++;
		text++;
	}
	if (*pattern != '*' && *pattern != '?' && *pattern != '[' && *pattern != '\\')
		return !*pattern && !*text;
	return !fnmatch(pattern, text, 0);
}

bool glob_match_any(const string_vec *patterns, const char *text)
{
	vec_each (pattern, patterns)
		if (glob_match(*pattern, text))
			return true;
	return false;
}

char plain_character(const char *text, size_t *length)
{
	static const struct {
		char plain;
		const char *forms[8];
	} characters[] = {
		{ '-', { "\u2010", "\u2011", "\u2012", "\u2013", "\u2014", "\u2015", "\u2212" } },
		{ '\'', { "\u2018", "\u2019", "\u201a" } },
		{ '"', { "\u201c", "\u201d", "\u201e" } },
		{ ' ', { "\u00a0", "\u2009", "\u202f" } },
	};

	for (size_t i = 0; *text & 0x80 && i < COUNT_OF(characters); i++) {
		for (const char *const *form = characters[i].forms; *form; form++) {
			*length = strlen(*form);
			if (starts_with(text, *form))
				return characters[i].plain;
		}
	}
	*length = 1;
	return *text;
}

void split_list(const char *list, struct arena *arena, string_vec *items)
{
	while (*list) {
		const char *start = NULL, *end = NULL;

		for (size_t length; *list && *list != ','; list += length) {
			if (isspace((unsigned char)plain_character(list, &length)))
				continue;
			start = start ?: list;
			end = list + length;
		}
		if (start)
			vec_push(items, arena_strndup(arena, start, end - start));
		list += *list == ',';
	}
}

void hex_encode(char *text, const uint8_t *bytes, size_t size)
{
	*text = '\0';
	for (size_t i = 0; i < size; i++)
		(void)snprintf(text + 2 * i, 3, "%02x", bytes[i]);
}

/* Levenshtein distance without regard to case, or more than `limit` once it is sure to exceed that. */
static unsigned int edit_distance(const char *a, const char *b, unsigned int limit)
{
	size_t a_length = strlen(a), b_length = strlen(b);
	unsigned int row[NEAREST_LENGTH_MAX + 1];

	if (b_length > NEAREST_LENGTH_MAX || a_length > b_length + limit || b_length > a_length + limit)
		return limit + 1;
	for (size_t j = 0; j <= b_length; j++)
		row[j] = j;
	for (size_t i = 0; i < a_length; i++) {
		unsigned int diagonal = row[0], best = ++row[0];

		for (size_t j = 1; j <= b_length; j++) {
			unsigned int replaced = diagonal + ((a[i] | 0x20) != (b[j - 1] | 0x20));

			diagonal = row[j];
			row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
			best = MIN(best, row[j]);
		}
		if (best > limit)
			return best;
	}
	return row[b_length];
}

void nearest_offer(struct nearest *nearest, const char *candidate)
{
	size_t length = strlen(nearest->wanted);
	unsigned int limit = MIN(2 + length / 8, 4), distance = edit_distance(nearest->wanted, candidate, limit), at;

	if (distance > limit) {
		if (length < 4 || !strstr(candidate, nearest->wanted))
			return;
		distance = limit + strlen(candidate) - length;
	}
	for (at = 0; at < nearest->count; at++)
		if (!strcmp(nearest->names[at], candidate))
			return;
	if (nearest->count < NEAREST_MAX)
		nearest->count++;
	else if (distance >= nearest->distances[NEAREST_MAX - 1])
		return;
	for (at = nearest->count - 1; at && nearest->distances[at - 1] > distance; at--) {
		nearest->names[at] = nearest->names[at - 1];
		nearest->distances[at] = nearest->distances[at - 1];
	}
	nearest->names[at] = candidate;
	nearest->distances[at] = distance;
}

char *nearest_question(const struct nearest *nearest)
{
	struct buffer question = { 0 };

	if (!nearest->count)
		return NULL;
	for (unsigned int i = 0; i < nearest->count; i++) {
		put_text(&question, !i ? "did you mean " : i + 1 < nearest->count ? ", " : " or ");
		put_text(&question, nearest->names[i]);
	}
	put_char(&question, '?');
	buffer_text(&question);
	return question.bytes;
}

struct error *error_suggest(struct error *error, const struct nearest *nearest, const char *otherwise)
{
	cleanup_free char *question = nearest_question(nearest);

	return error_fix(error, "%s", question ?: otherwise);
}
