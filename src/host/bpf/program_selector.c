#include "host/bpf/program_selector.h"

#include <linux/bpf.h>
#include <unistd.h>

#include "base/text.h"

#define DIGITS "0123456789"
#define NAME_CHARACTERS DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_."

static const struct {
	const char *prefix;
	enum selector_kind kind;
} prefixes[] = {
	{ "i:", SELECT_ID },	      { "id:", SELECT_ID },	{ "p:", SELECT_PINNED },
	{ "pinned:", SELECT_PINNED }, { "t:", SELECT_TAG },	{ "tag:", SELECT_TAG },
	{ "n:", SELECT_NAME },	      { "name:", SELECT_NAME }, { "pid:", SELECT_PID },
};

static bool consists_of(const char *text, const char *characters)
{
	return *text && !text[strspn(text, characters)];
}

static bool is_name_or_glob(const char *text)
{
	return has_wildcard(text) ? !strchr(text, ':') : consists_of(text, NAME_CHARACTERS);
}

/* Returns what follows the kind. Without one, the text itself tells. */
static const char *parse_kind(const char *text, enum selector_kind *kind)
{
	size_t digits = strspn(text, DIGITS);

	for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
		if (starts_with(text, prefixes[i].prefix)) {
			*kind = prefixes[i].kind;
			return text + strlen(prefixes[i].prefix);
		}
	}
	if (digits && digits == strcspn(text, ":"))
		*kind = SELECT_ID;
	else
		*kind = *text == '/' ? SELECT_PINNED : SELECT_NAME;
	return text;
}

/* The colon before FUNC, or NULL. A path may have colons of its own. */
static const char *find_separator(enum selector_kind kind, const char *text)
{
	const char *colon;

	if (kind != SELECT_PINNED)
		return strchr(text, ':');
	colon = strrchr(text, ':');
	return colon && !strchr(colon, '/') && access(text, F_OK) ? colon : NULL;
}

static bool parse_number(const char *text, uint32_t *number)
{
	unsigned long long value = consists_of(text, DIGITS) ? strtoull(text, NULL, 10) : 0;

	*number = value;
	return value && value <= INT32_MAX;
}

/* Fills in the number. Returns what is wrong with the value, or NULL. */
static const char *check_value(struct program_selector *selector)
{
	const char *value = selector->value;

	switch (selector->kind) {
	case SELECT_ID:
		return parse_number(value, &selector->number) ? NULL : "an id is a number from 1 to 2147483647";
	case SELECT_PID:
		return parse_number(value, &selector->number) ? NULL : "a pid is a number from 1 to 2147483647";
	case SELECT_PINNED:
		return *value ? NULL : "the path is missing";
	case SELECT_TAG:
		if (strlen(value) == 2 * (size_t)BPF_TAG_SIZE && consists_of(value, DIGITS "abcdefABCDEF"))
			return NULL;
		return "a tag is 16 hexadecimal digits";
	case SELECT_NAME:
		if (!*value)
			return "the name is missing";
		return is_name_or_glob(value) ? NULL : "a name has only letters, digits, '_', '.' and wildcards";
	}
	return NULL;
}

static const char *check_function(const char *function)
{
	if (!function || (is_name_or_glob(function) && !strspn(function, DIGITS)))
		return NULL;
	return *function ? "the kind is unknown, or what follows the program is not a function name"
			 : "the function name is missing";
}

struct error *program_selector_parse(const char *text, struct arena *arena, struct program_selector *selector)
{
	enum selector_kind kind;
	const char *value = parse_kind(text, &kind), *separator = find_separator(kind, value), *fault;

	*selector = (struct program_selector){
		.kind = kind,
		.value = arena_strndup(arena, value, separator ? (size_t)(separator - value) : strlen(value)),
		.function = separator ? arena_strdup(arena, separator + 1) : NULL,
	};
	fault = check_value(selector);
	if (!fault)
		fault = check_function(selector->function);
	if (!fault)
		return NULL;
	return error_fix(error_usage("bad program selector '%s': %s", text, fault),
			 "use ID, id:ID, name:NAME, tag:TAG, pinned:PATH, pid:PID or '*', each with an optional :FUNC");
}
