#include "base/units.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <strings.h>

struct unit {
	const char *names; /* separated by spaces */
	uint64_t scale;
};

static const struct unit time_units[] = {
	{ "ns nsec nsecs nanosecond nanoseconds", 1 },
	{ "us usec usecs microsecond microseconds \u00b5s \u03bcs", 1000 },
	{ "ms msec msecs millisecond milliseconds", 1000000 },
	{ "s sec secs second seconds", 1000000000 },
	{ "m min mins minute minutes", 60000000000 },
	{ "h hr hrs hour hours", 3600000000000 },
	{ NULL, 0 },
};

static const struct unit size_units[] = {
	{ "b byte bytes", 1 }, { "k kb ki kib", 1 << 10 }, { "m mb mi mib", 1 << 20 }, { "g gb gi gib", 1 << 30 },
	{ NULL, 0 },
};

static const char *skip_spaces(const char *text)
{
	return text + strspn(text, " \t");
}

/* 0 if `name` is none of the units. */
static uint64_t scale_of(const struct unit *units, const char *name)
{
	size_t length = strcspn(name, " \t");

	if (*skip_spaces(name + length))
		return 0;
	for (; units->names; units++)
		for (const char *word = units->names; *word; word = skip_spaces(word + strcspn(word, " ")))
			if (strcspn(word, " ") == length && !strncasecmp(word, name, length))
				return units->scale;
	return 0;
}

/* Reads a decimal fraction exactly, as `*digits / *divisor`, and returns what follows it, or NULL. */
static const char *read_decimal(const char *text, uint64_t *digits, uint64_t *divisor)
{
	bool fraction = false, any = false;

	*digits = 0;
	*divisor = 1;
	for (text = skip_spaces(text); isdigit((unsigned char)*text) || (*text == '.' && !fraction); text++) {
		if (*text == '.') {
			fraction = true;
			continue;
		}
		if (*digits > UINT64_MAX / 10 - 1 || *divisor > UINT64_MAX / 10)
			return NULL;
		*digits = *digits * 10 + (*text - '0');
		*divisor *= fraction ? 10 : 1;
		any = true;
	}
	return any ? skip_spaces(text) : NULL;
}

static bool parse_scaled(const char *text, const struct unit *units, bool needs_unit, uint64_t *value)
{
	uint64_t digits, divisor, scale;
	const char *unit = read_decimal(text, &digits, &divisor);
	unsigned __int128 scaled;

	if (!unit)
		return false;
	scale = *unit ? scale_of(units, unit) : !needs_unit || !digits;
	scaled = (unsigned __int128)digits * scale / divisor;
	*value = (uint64_t)scaled;
	return scale && scaled <= INT64_MAX;
}

bool is_time_unit(const char *word)
{
	return scale_of(time_units, word);
}

bool is_size_unit(const char *word)
{
	return scale_of(size_units, word);
}

struct error *parse_count(const char *text, uint64_t *count)
{
	const char *digits = skip_spaces(text);
	char *end;

	errno = 0;
	*count = strtoull(digits, &end, strncasecmp(digits, "0x", 2) ? 10 : 16);
	if (!isdigit((unsigned char)*digits) || *skip_spaces(end) || errno)
		return error_usage("'%s' is not a whole number of 0 or more", text);
	return NULL;
}

struct error *parse_duration(const char *text, uint64_t *nanoseconds)
{
	if (parse_scaled(text, time_units, true, nanoseconds))
		return NULL;
	return error_fix(error_usage("'%s' is not a time", text),
			 "give a number and a unit (ns, us, ms, s, min or h), such as 10ms or 1.5s");
}

struct error *parse_size(const char *text, uint64_t *bytes)
{
	if (parse_scaled(text, size_units, false, bytes))
		return NULL;
	return error_fix(error_usage("'%s' is not a size", text), "give bytes, or a number and K, M or G, such as 4M");
}
