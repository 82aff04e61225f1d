#include "cli/options.h"

#include <strings.h>

#include "base/text.h"
#include "base/units.h"

struct parser {
	struct invocation *invocation;
	const struct syntax *syntax;
	char **next;
};

struct match {
	const struct option_spec *spec;
	void *target;
};

struct error *parse_choice(const char *choices, const char *word, int *position)
{
	const char *choice = choices;

	for (*position = 0; *choice; ++*position) {
		size_t length = strcspn(choice, "|");

		if (length == strlen(word) && !strncasecmp(choice, word, length))
			return NULL;
		choice += length + (choice[length] == '|');
	}
	return error_usage("'%s' is not one of %s", word, choices);
}

static struct error *apply_list(string_vec *items, const char *value, struct arena *arena)
{
	size_t before = items->count;

	split_list(value, arena, items);
	return items->count > before ? NULL : error_usage("the list is empty");
}

static struct error *apply(const struct option_spec *spec, void *field, const char *value, struct arena *arena)
{
	if (spec->kind == OPTION_CUSTOM)
		return spec->apply(field, value, arena);
	if (spec->kind == OPTION_FLAG || !value) {
		*(bool *)field = true;
		return NULL;
	}
	switch (spec->kind) {
	case OPTION_TEXTS:
		vec_push((string_vec *)field, value);
		return NULL;
	case OPTION_LIST:
		return apply_list(field, value, arena);
	case OPTION_COUNT:
		return parse_count(value, field);
	case OPTION_DURATION:
		return parse_duration(value, field);
	case OPTION_SIZE:
		return parse_size(value, field);
	case OPTION_CHOICE:
		return parse_choice(spec->value, value, field);
	default:
		*(const char **)field = value;
		return *value ? NULL : error_usage("the value is empty");
	}
}

/* By name, or by letter if `name` is NULL. */
static struct match find(const struct syntax *syntax, const char *name, char letter)
{
	for (const struct option_group *group = syntax->groups; group->specs; group++)
		for (const struct option_spec *spec = group->specs; spec->name; spec++)
			if (name ? !strcmp(spec->name, name) : spec->letter == letter)
				return (struct match){ spec, group->target };
	return (struct match){ 0 };
}

static struct error *see_help(const struct syntax *syntax, struct error *error)
{
	return error_fix(error, "see 'lbrtrace %s --help'", syntax->verb);
}

static struct error *unknown_option(const struct syntax *syntax, const char *name)
{
	struct error *error = error_usage("%s has no option --%s", syntax->verb, name);
	struct nearest nearest = { .wanted = name };

	for (const struct option_group *group = syntax->groups; group->specs; group++)
		for (const struct option_spec *spec = group->specs; spec->name; spec++)
			nearest_offer(&nearest, spec->name);
	return nearest.count ? error_fix(error, "did you mean --%s?", nearest.names[0]) : see_help(syntax, error);
}

static bool needs_value(const struct option_spec *spec)
{
	return spec->value && !starts_with(spec->value, "[=");
}

/* `value` is what was attached to the option's own word, or NULL. */
static struct error *take_option(struct parser *parser, struct match match, const char *value)
{
	const struct option_spec *spec = match.spec;
	struct error *error;

	if (value && !spec->value)
		return error_usage("--%s takes no value", spec->name);
	if (!value && needs_value(spec)) {
		if (!*parser->next || !strcmp(*parser->next, "--"))
			return error_usage("--%s needs a value: %s", spec->name, spec->value);
		value = *parser->next++;
	}
	error = apply(spec, (char *)match.target + spec->offset, value, &parser->invocation->arena);
	return error ? error_wrap(error, "--%s", spec->name) : NULL;
}

static struct error *take_long(struct parser *parser, const char *word)
{
	const char *equals = strchrnul(word, '=');
	cleanup_free char *name = xstrndup(word, equals - word);
	struct match match = find(parser->syntax, name, 0);

	if (!strcmp(word, "help"))
		parser->invocation->helped = true;
	else if (!strcmp(word, "verbose"))
		parser->invocation->log.verbose = true;
	else if (!match.spec)
		return unknown_option(parser->syntax, name);
	else
		return take_option(parser, match, *equals ? equals + 1 : NULL);
	return NULL;
}

static struct error *take_letters(struct parser *parser, const char *letters)
{
	struct error *error = NULL;

	for (; *letters && !error; letters++) {
		struct match match = find(parser->syntax, NULL, *letters);

		if (*letters == 'h' || *letters == 'v')
			error = take_long(parser, *letters == 'h' ? "help" : "verbose");
		else if (!match.spec)
			error = see_help(parser->syntax,
					 error_usage("%s has no option -%c", parser->syntax->verb, *letters));
		else if (needs_value(match.spec))
			return take_option(parser, match, letters[1] ? letters + 1 + (letters[1] == '=') : NULL);
		else
			error = take_option(parser, match, NULL);
	}
	return error;
}

static struct error *take_operand(struct parser *parser, const char *word)
{
	struct error *error;

	if (parser->invocation->operands.count < parser->syntax->max_operands) {
		vec_push(&parser->invocation->operands, word);
		return NULL;
	}
	error = error_usage("unexpected '%s'", word);
	if (!parser->syntax->takes_command)
		return see_help(parser->syntax, error);
	return error_fix(error, "put -- before a command, a flag such as -k before a target, and quotes around "
				"wildcards and lists with spaces");
}

static struct error *take_rest(struct parser *parser)
{
	struct error *error = NULL;

	if (parser->syntax->takes_command) {
		parser->invocation->command = parser->next;
		return *parser->next ? NULL : error_usage("a command must follow --");
	}
	while (*parser->next && !error)
		error = take_operand(parser, *parser->next++);
	return error;
}

struct error *options_parse(struct invocation *invocation, const struct syntax *syntax)
{
	struct parser parser = { invocation, syntax, invocation->arguments };
	struct error *error = NULL;

	while (*parser.next && !error && !invocation->helped) {
		const char *word = *parser.next++;

		if (!strcmp(word, "--"))
			return take_rest(&parser);
		if (starts_with(word, "--"))
			error = take_long(&parser, word + 2);
		else if (word[0] == '-' && word[1])
			error = take_letters(&parser, word + 1);
		else
			error = take_operand(&parser, word);
	}
	return error || !invocation->helped ? error : options_help(syntax);
}
