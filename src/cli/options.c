#include "cli/options.h"

#include <ctype.h>
#include <strings.h>

#include "base/output.h"
#include "base/text.h"
#include "base/units.h"

#define HELP_COLUMN 34

struct option_match {
	const struct option_spec *spec; /* NULL if there is none */
	void *target;
};

struct parser {
	struct invocation *invocation;
	const struct syntax *syntax;
	char **next;
	const struct option_spec *pending; /* the last word, if that is an option that may take a value */
	bool is_verbose, wants_help, wants_all_help;
};

#define PARSER(field) offsetof(struct parser, field)

/* clang-format off */
static const struct option_spec general_options[] = {
	{ "verbose", 'v', OPTION_FLAG, PARSER(is_verbose), NULL, "say more on standard error", NULL },
	{ "help", 'h', OPTION_FLAG, PARSER(wants_help), NULL, "one screen of help", NULL },
	{ "help-all", 0, OPTION_FLAG, PARSER(wants_all_help), NULL, "every option", NULL },
	{ 0 },
};
/* clang-format on */

int choice_position(const char *choices, const char *word)
{
	for (int position = 0; *choices; position++) {
		size_t length = strcspn(choices, "|");

		if (length == strlen(word) && !strncasecmp(choices, word, length))
			return position;
		choices += length + (choices[length] == '|');
	}
	return -1;
}

struct error *parse_choice(const char *choices, const char *word, int *position)
{
	int found = choice_position(choices, word);

	if (found < 0)
		return error_usage("'%s' is not one of %s", word, choices);
	*position = found;
	return NULL;
}

struct error *parse_list(const char *list, struct arena *arena, string_vec *items)
{
	size_t before = items->count;

	split_list(list, arena, items);
	return items->count > before ? NULL : error_usage("the list is empty");
}

static struct error *apply(const struct option_spec *spec, void *field, const char *value, struct arena *arena)
{
	if (spec->apply)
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
		return parse_list(value, arena, field);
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
static struct option_match option_find(const struct syntax *syntax, const char *name, char letter)
{
	for (const struct option_group *group = syntax->groups; group->specs; group++)
		for (const struct option_spec *spec = group->specs; spec->name; spec++)
			if (name ? !strcmp(spec->name, name) : spec->letter == letter)
				return (struct option_match){ spec, group->target };
	return (struct option_match){ 0 };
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

static bool option_needs_value(const struct option_spec *spec)
{
	return spec->value && !starts_with(spec->value, "[=");
}

/* The word that comes next, or NULL at the end. */
static const char *peek(struct parser *parser)
{
	if (text_equal(*parser->next, "\r"))
		parser->next++;
	return *parser->next ? pasted_line_end(*parser->next, &parser->invocation->arena) : NULL;
}

static const char *take_word(struct parser *parser)
{
	const char *word = peek(parser);

	parser->next += !!word;
	return word;
}

static bool starts_with_dash(const char *word)
{
	size_t length;

	return plain_character(word, &length) == '-';
}

static bool is_operand(const struct parser *parser, const char *word)
{
	const struct syntax *syntax = parser->syntax;

	return parser->invocation->operands.count < syntax->max_operands && syntax->is_operand &&
	       syntax->is_operand(word);
}

/* Only --errors has an optional value. No option and no operand starts as an errno does. */
static bool has_optional_value(struct parser *parser)
{
	const char *word = pasted_punctuation(peek(parser) ?: "", &parser->invocation->arena);

	word += *word == '-';
	return isdigit((unsigned char)*word) ||
	       (tolower((unsigned char)*word) == 'e' && !option_find(parser->syntax, word, 0).spec);
}

/* The shell makes two words of `10 ms` and of `read, write`. */
static bool goes_on(struct parser *parser, enum option_kind kind, const char *value)
{
	const char *word = peek(parser);

	if (!word || !*value)
		return false;
	if (kind == OPTION_LIST)
		return *word == ',' || (ends_with(value, ",") && !starts_with_dash(word) && !is_operand(parser, word));
	if (value[strspn(value, "0123456789.")])
		return false;
	return (kind == OPTION_DURATION && is_time_unit(word)) || (kind == OPTION_SIZE && is_size_unit(word));
}

/* Takes off a pair of typographic quotes, which the shell did not know as quotes. An error if it split them. */
static struct error *pasted_unquote(const char **text, struct arena *arena)
{
	size_t length;
	char quote = plain_character(*text, &length);
	const char *inside = *text + length;

	if (length == 1 || (quote != '"' && quote != '\''))
		return NULL;
	for (const char *next = inside; *next; next += length) {
		if (plain_character(next, &length) != quote || length == 1)
			continue;
		if (!next[length])
			*text = arena_strndup(arena, inside, next - inside);
		return NULL;
	}
	return error_fix(error_usage("%s starts with a typographic quote, which the shell does not take as one", *text),
			 "type the quotes again as ' or \"");
}

static struct error *take_rest_of_value(struct parser *parser, enum option_kind kind, const char **value)
{
	struct arena *arena = &parser->invocation->arena;
	struct error *error;

	while (goes_on(parser, kind, *value))
		*value = arena_printf(arena, "%s %s", *value, take_word(parser));
	error = pasted_unquote(value, arena);
	if (kind != OPTION_TEXT && kind != OPTION_TEXTS && kind != OPTION_LIST)
		*value = pasted_punctuation(*value, arena);
	return error;
}

/* `value` is what was attached to the option's own word, or NULL. */
static struct error *take_option(struct parser *parser, struct option_match match, const char *value)
{
	const struct option_spec *spec = match.spec;
	struct error *error;

	if (value && !spec->value)
		return error_usage("--%s takes no value", spec->name);
	if (!value && spec->value && !peek(parser))
		parser->pending = spec;
	if (!value && spec->value && (option_needs_value(spec) || has_optional_value(parser))) {
		value = take_word(parser);
		if (!value || !strcmp(value, "--"))
			return error_usage("--%s needs a value: %s", spec->name, spec->value);
	}
	error = value ? take_rest_of_value(parser, spec->kind, &value) : NULL;
	error = error ?: apply(spec, (char *)match.target + spec->offset, value, &parser->invocation->arena);
	return error ? error_wrap(error, "--%s", spec->name) : NULL;
}

/* What comes before any "=". */
static const char *name_in(struct parser *parser, const char *word)
{
	struct arena *arena = &parser->invocation->arena;

	return pasted_punctuation(arena_strndup(arena, word, strcspn(word, "=")), arena);
}

static struct error *take_long(struct parser *parser, const char *word)
{
	const char *equals = strchrnul(word, '='), *name = name_in(parser, word);
	struct option_match match = option_find(parser->syntax, name, 0);

	if (!match.spec)
		return unknown_option(parser->syntax, name);
	return take_option(parser, match, *equals ? equals + 1 : NULL);
}

static struct error *take_letters(struct parser *parser, const char *letters)
{
	struct error *error = NULL;

	for (; *letters && !error; letters++) {
		struct option_match match = option_find(parser->syntax, NULL, *letters);

		if (!match.spec)
			error = see_help(parser->syntax,
					 error_usage("%s has no option -%c", parser->syntax->verb, *letters));
		else if (option_needs_value(match.spec))
			return take_option(parser, match, letters[1] ? letters + 1 + (letters[1] == '=') : NULL);
		else
			error = take_option(parser, match, NULL);
	}
	return error;
}

static struct error *take_operand(struct parser *parser, const char *word)
{
	struct error *error = pasted_unquote(&word, &parser->invocation->arena);

	if (error)
		return error;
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
	for (const char *word; !error && (word = take_word(parser));)
		error = take_operand(parser, word);
	return error;
}

/* An editor makes one typographic dash of either one hyphen or two. */
static struct error *take_dashed(struct parser *parser, const char *word)
{
	size_t first, second;
	const char *name;

	plain_character(word, &first);
	if (plain_character(word + first, &second) == '-')
		return word[first + second] ? take_long(parser, word + first + second) : take_rest(parser);
	if (!word[first])
		return first > 1 && parser->syntax->takes_command ? take_rest(parser) : take_operand(parser, word);
	name = name_in(parser, word + first);
	if (first > 1)
		return strlen(name) > 1 ? take_long(parser, word + first) : take_letters(parser, word + first);
	/* As letters, -output would write to a file named utput. */
	if (option_find(parser->syntax, name, 0).spec)
		return error_fix(error_usage("-%s has one dash", name), "did you mean --%s?", name);
	return take_letters(parser, word + 1);
}

static bool has_read_enough(const struct parser *parser)
{
	const struct invocation *invocation = parser->invocation;

	return invocation->command || (!invocation->completion && (parser->wants_help || parser->wants_all_help));
}

static struct error *take_words(struct parser *parser)
{
	struct error *error = NULL;

	for (const char *word; !error && !has_read_enough(parser) && (word = take_word(parser));) {
		error = starts_with_dash(word) ? take_dashed(parser, word) : take_operand(parser, word);
		/* A line that is still being typed may be wrong anywhere. */
		if (parser->invocation->completion)
			error_free(take(error));
	}
	return error;
}

static bool was_given(const struct invocation *invocation, const char *word)
{
	for (char **argument = invocation->arguments; *argument; argument++)
		if (text_equal(*argument, word))
			return true;
	return false;
}

/* The option whose value has begun in the word itself, as in --errors=E or -akvfs. Moves on to that value. */
static const struct option_spec *attached_option(struct completion *completion, const struct syntax *syntax)
{
	const char *word = completion->word, *equals = strchr(word, '=');

	if (starts_with(word, "--")) {
		if (!equals)
			return NULL;
		completion->rest = equals + 1;
		return option_find(syntax, arena_strndup(&completion->arena, word + 2, equals - word - 2), 0).spec;
	}
	for (const char *letter = word + 1; *letter && letter[1]; letter++) {
		const struct option_spec *spec = option_find(syntax, NULL, *letter).spec;

		if (spec && spec->value) {
			completion->rest = letter + 1 + (letter[1] == '=');
			return spec;
		}
	}
	return NULL;
}

static void offer_options(struct completion *completion, const struct syntax *syntax)
{
	for (const struct option_group *group = syntax->groups; group->specs; group++) {
		for (const struct option_spec *spec = group->specs; spec->name; spec++) {
			const char letter[] = { '-', spec->letter, '\0' };

			offer(completion, arena_printf(&completion->arena, "--%s", spec->name), spec->help);
			if (spec->letter && text_equal(completion->word, letter))
				offer(completion, letter, spec->help);
		}
	}
}

/* Answers for invocation->completion. `pending` is the option that still lacks its value, or NULL. */
static void complete_word(const struct invocation *invocation, const struct syntax *syntax,
			  const struct option_spec *pending)
{
	struct completion *completion = invocation->completion;
	bool is_option = *completion->word == '-' && !(pending && option_needs_value(pending));
	const struct option_spec *spec = is_option ? NULL : pending;

	if (invocation->command) {
		completion->kind = COMPLETE_COMMAND;
		return;
	}
	if (is_option)
		spec = attached_option(completion, syntax);
	if (spec && spec->value) {
		if (spec->kind == OPTION_LIST)
			completion_pass(completion, ',');
		complete_value(completion, spec->value, was_given(invocation, "--kfunc-all-kmods"));
	} else if (!is_option && syntax->complete_operand && invocation->operands.count < syntax->max_operands) {
		syntax->complete_operand(completion, &invocation->operands);
	} else if (completion->rest == completion->word) {
		offer_options(completion, syntax);
	}
}

struct error *options_parse(struct invocation *invocation, const struct syntax *syntax)
{
	cleanup_vec vec(struct option_group) groups = { 0 };
	struct syntax whole = *syntax;
	struct parser parser = { .invocation = invocation, .syntax = &whole, .next = invocation->arguments };
	struct error *error;

	for (const struct option_group *group = syntax->groups; group->specs; group++)
		vec_push(&groups, *group);
	vec_push(&groups, { NULL, general_options, &parser });
	vec_push(&groups, { 0 });
	whole.groups = groups.items;

	error = take_words(&parser);
	invocation->log.verbose = parser.is_verbose;
	invocation->answered = invocation->completion || parser.wants_help || parser.wants_all_help;
	if (invocation->completion)
		complete_word(invocation, &whole, parser.pending);
	else if (!error && invocation->answered)
		return options_help(&whole, parser.wants_all_help);
	return error;
}

const char *pasted_line_end(const char *text, struct arena *arena)
{
	return ends_with(text, "\r") ? arena_strndup(arena, text, strlen(text) - 1) : text;
}

const char *pasted_punctuation(const char *text, struct arena *arena)
{
	cleanup_buffer struct buffer plain = { 0 };

	for (size_t length; *text; text += length) {
		char meant = plain_character(text, &length);

		put_char(&plain, meant);
	}
	return arena_strdup(arena, buffer_text(&plain));
}

static void put_option(struct buffer *out, const struct option_spec *spec)
{
	size_t start = out->size;

	if (spec->letter)
		put_format(out, "  -%c, --%s", spec->letter, spec->name);
	else
		put_format(out, "      --%s", spec->name);
	if (spec->value)
		put_format(out, "%s%s", option_needs_value(spec) ? " " : "", spec->value);
	if (out->size - start + 2 > HELP_COLUMN) {
		put_char(out, '\n');
		start = out->size;
	}
	put_repeated(out, ' ', HELP_COLUMN - (out->size - start));
	put_format(out, "%s\n", spec->help);
}

/* Takes the groups that go under one title, and returns the next. A title may end in a remark in brackets. */
static const struct option_group *put_section(struct buffer *out, const struct option_group *group,
					      const struct syntax *syntax, bool in_full)
{
	cleanup_buffer struct buffer rows = { 0 };
	cleanup_buffer struct buffer names = { 0 };
	const char *title = group->title;

	do {
		for (const struct option_spec *spec = group->specs; spec->name; spec++) {
			if (in_full || choice_position(syntax->explained, spec->name) >= 0)
				put_option(&rows, spec);
			else if (choice_position(syntax->mentioned ?: "", spec->name) >= 0)
				put_format(&names, " --%s", spec->name);
		}
		group++;
	} while (group->specs && !group->title);
	if (rows.size)
		put_format(out, "%s:\n%s", title, buffer_text(&rows));
	if (names.size && rows.size)
		put_format(out, "  also:%s\n", buffer_text(&names));
	else if (names.size)
		put_format(out, "%.*s:%s\n", (int)((strstr(title, " (") ?: strchr(title, '\0')) - title), title,
			   buffer_text(&names));
	return group;
}

struct error *options_help(const struct syntax *syntax, bool in_full)
{
	struct output output = output_standard();

	in_full |= !syntax->explained;
	put_format(&output.buffer, "Usage: %s\n", syntax->usage);
	for (const struct option_group *group = syntax->groups; group->specs;)
		group = put_section(&output.buffer, group, syntax, in_full);
	if (!in_full)
		put_text(&output.buffer, "Every option: --help-all, or man lbrtrace\n");
	put_format(&output.buffer, "Examples:\n%s", syntax->examples);
	return output_finish(&output);
}
