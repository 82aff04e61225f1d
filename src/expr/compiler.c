#include "expr/compiler.h"

#include <ctype.h>
#include <errno.h>

#include "base/escape.h"
#include "base/units.h"
#include "base/wrap.h"
#include "expr/scope.h"

/* How many bytes of a long text are shown on each side of the spot. */
#define WINDOW_REACH 60

static void put_spot(struct buffer *out, const char *text, const char *at)
{
	const char *start = at - MIN(at - text, WINDOW_REACH), *end = at + strnlen(at, WINDOW_REACH);
	size_t line = out->size, column;

	while (start < at && utf8_continues(*start))
		start++;
	while (end > at && utf8_continues(*end))
		end--;
	put_text(out, start == text ? "  " : "  ...");
	put_escaped(out, start, at - start);
	column = text_columns(out->bytes + line, out->size - line);
	put_escaped(out, at, end - at);
	put_text(out, *end ? "...\n" : "\n");
	put_repeated(out, ' ', column);
	put_char(out, '^');
}

void compiler_fail(struct compiler *compiler, const char *at, const char *format, ...)
{
	cleanup_buffer struct buffer spot = { 0 };
	cleanup_free char *cause = xformatted(format);

	if (compiler->error)
		return;
	put_spot(&spot, compiler->text, at);
	compiler->error = error_usage("%s", cause);
	compiler->error->excerpt = xstrdup(buffer_text(&spot));
	compiler->token = (struct token){ .kind = TOKEN_END, .at = at, .end = at, .spelling = "" };
}

const char *compiler_suggestion(struct compiler *compiler, const struct nearest *nearest)
{
	cleanup_free char *question = nearest_question(nearest);

	return question ? arena_printf(compiler->arena, "; %s", question) : "";
}

void compiler_nest(struct compiler *compiler)
{
	if (++compiler->nesting > EXPR_NESTING_MAX)
		compiler_fail(compiler, compiler->token.at, "an expression may nest at most %d levels deep",
			      EXPR_NESTING_MAX);
}

static const char *skip_spaces(const char *text)
{
	return text + strspn(text, " \t\n\r\f\v");
}

static bool is_name_char(char character)
{
	return isalnum((unsigned char)character) || character == '_';
}

static bool is_integer_suffix(const char *suffix)
{
	static const char *const suffixes[] = { "", "u", "l", "ul", "lu", "ll", "ull", "llu" };

	for (size_t i = 0; i < COUNT_OF(suffixes); i++)
		if (!strcasecmp(suffix, suffixes[i]))
			return true;
	return false;
}

static const struct type *literal_type(uint64_t value, bool is_decimal, const char *suffix)
{
	bool is_unsigned = strpbrk(suffix, "uU");
	bool fits_32 = value <= (is_decimal && !is_unsigned ? INT32_MAX : UINT32_MAX);

	if (fits_32 && !strpbrk(suffix, "lL"))
		return type_integer(4, !is_unsigned && value <= INT32_MAX);
	return type_integer(8, !is_unsigned && value <= INT64_MAX);
}

static void read_time(struct compiler *compiler, struct token *token)
{
	const char *word = token->spelling, *dot = strchr(word, '.');
	struct error *error = parse_duration(word, &token->value);
	bool has_unit = isalpha((unsigned char)token->end[-1]);

	token->type = type_integer(8, true);
	if (dot && dot != strrchr(word, '.'))
		compiler_fail(compiler, token->at, "'%s' is not a number; for an address, write ip4(...) == \"%s\"",
			      word, word);
	else if (dot && !has_unit)
		compiler_fail(compiler, token->at, "'%s' is not an integer; only a time such as 1.5ms has a fraction",
			      word);
	else if (error || !has_unit)
		compiler_fail(compiler, token->at, "'%s' is neither an integer nor a time in ns, us, ms, s, min or h",
			      word);
	error_free(error);
}

/* Where a unit of time ends that follows after spaces, as in "10 ms"; without one, `end`. */
static const char *unit_end(struct compiler *compiler, const char *end)
{
	const char *unit = end + strspn(end, " "), *after = unit;

	while (is_name_char(*after) || *after & 0x80)
		after++;
	return is_time_unit(arena_strndup(compiler->arena, unit, after - unit)) ? after : end;
}

static void read_number(struct compiler *compiler, struct token *token)
{
	const char *word;
	char *suffix;
	bool is_binary;

	while (is_name_char(*token->end) || *token->end == '.' || *token->end & 0x80)
		token->end++;
	token->end = unit_end(compiler, token->end);
	token->kind = TOKEN_NUMBER;
	word = token->spelling = arena_strndup(compiler->arena, token->at, token->end - token->at);
	is_binary = !strncasecmp(word, "0b", 2) && (word[2] == '0' || word[2] == '1');
	errno = 0;
	token->value = is_binary ? strtoull(word + 2, &suffix, 2) : strtoull(word, &suffix, 0);
	token->type = literal_type(token->value, *word != '0', suffix);
	if (errno == ERANGE)
		compiler_fail(compiler, token->at, "this number does not fit in 64 bits");
	else if (!word[strspn(word, "0123456789")] && *suffix)
		compiler_fail(compiler, token->at, "'%s' starts with 0, so it is octal and has no digit %c", word,
			      *suffix);
	else if (!is_integer_suffix(suffix))
		read_time(compiler, token);
}

/* `*next` is just past the backslash. */
static char read_escape(struct compiler *compiler, const char **next)
{
	static const char letters[] = "abefnrtv\\'\"?", meanings[] = "\a\b\033\f\n\r\t\v\\'\"?";
	const char *at = *next - 1, *letter = strchr(letters, **next);
	bool is_hex = **next == 'x';
	const char *digits = *next + is_hex;
	size_t count = is_hex ? strspn(digits, "0123456789abcdefABCDEF") : MIN(strspn(digits, "01234567"), 3);
	unsigned long value = strtoul(arena_strndup(compiler->arena, digits, count), NULL, is_hex ? 16 : 8);

	if (letter) {
		++*next;
		return meanings[letter - letters];
	}
	if (!count)
		compiler_fail(compiler, at, "unknown escape; a backslash itself is written \\\\");
	else if (value > UINT8_MAX)
		compiler_fail(compiler, at, "this escape does not fit in a char");
	*next = digits + count;
	return (char)value;
}

static void read_quoted(struct compiler *compiler, struct token *token, struct buffer *contents)
{
	const char *opening = token->end++;

	while (*token->end && *token->end != *opening) {
		char character = *token->end++;

		if (character == '\\' && *token->end)
			character = read_escape(compiler, &token->end);
		put_char(contents, character);
	}
	if (*token->end)
		token->end++;
	else
		compiler_fail(compiler, opening, "this quote is never closed");
}

static void read_string(struct compiler *compiler, struct token *token)
{
	cleanup_buffer struct buffer contents = { 0 };

	while (*skip_spaces(token->end) == '"') {
		token->end = skip_spaces(token->end);
		read_quoted(compiler, token, &contents);
	}
	token->kind = TOKEN_STRING;
	token->spelling = arena_strdup(compiler->arena, buffer_text(&contents));
	token->value = contents.size;
	if (strlen(token->spelling) != contents.size)
		compiler_fail(compiler, token->at, "a string cannot hold a NUL, which would end it");
}

static void read_character(struct compiler *compiler, struct token *token)
{
	cleanup_buffer struct buffer contents = { 0 };

	read_quoted(compiler, token, &contents);
	token->kind = TOKEN_NUMBER;
	token->type = type_integer(4, true);
	token->value = (uint8_t)*buffer_text(&contents);
	if (token->value > INT8_MAX && plain_char(compiler)->is_signed)
		token->value -= UINT8_MAX + 1;
	if (contents.size != 1)
		compiler_fail(compiler, token->at, "single quotes hold one char; a string needs double quotes");
}

static void read_operator(struct compiler *compiler, struct token *token)
{
	static const char *const operators[] = {
		"->", "<<", ">>", "<=", ">=", "==", "!=", "!~", "&&", "||", "++", "--", "=~", "+", "-", "*", "/",
		"%",  "&",  "|",  "^",	"~",  "!",  "<",  ">",	"=",  "?",  ":",  "(",	")",  "[", "]", ".", ",",
	};
	size_t length;
	char plain = plain_character(token->at, &length);

	for (size_t i = 0; i < COUNT_OF(operators); i++) {
		if (starts_with(token->at, operators[i])) {
			token->kind = TOKEN_OPERATOR;
			token->spelling = operators[i];
			token->end += strlen(operators[i]);
			return;
		}
	}
	if (length > 1)
		compiler_fail(compiler, token->at, "this is a typographic character; type a plain %s",
			      plain == ' ' ? "space" : (char[]){ plain, '\0' });
	else
		compiler_fail(compiler, token->at, "this character has no meaning in an expression");
}

static void read_name(struct compiler *compiler, struct token *token)
{
	do
		token->end++;
	while (is_name_char(*token->end));
	token->kind = TOKEN_NAME;
	token->spelling = arena_strndup(compiler->arena, token->at, token->end - token->at);
}

const char *token_lookahead(const struct compiler *compiler)
{
	return skip_spaces(compiler->token.end);
}

struct token token_take(struct compiler *compiler)
{
	const char *at = token_lookahead(compiler);
	struct token taken = compiler->token, next = { .kind = TOKEN_END, .at = at, .end = at, .spelling = "" };

	if (compiler->error)
		return taken;
	if (isdigit((unsigned char)at[*at == '.']))
		read_number(compiler, &next);
	else if (is_name_char(at[*at == '$']))
		read_name(compiler, &next);
	else if (*at == '"')
		read_string(compiler, &next);
	else if (*at == '\'')
		read_character(compiler, &next);
	else if (*at)
		read_operator(compiler, &next);
	if (!compiler->error)
		compiler->token = next;
	return taken;
}

bool token_is(const struct compiler *compiler, const char *spelling)
{
	return compiler->token.kind != TOKEN_STRING && text_equal(compiler->token.spelling, spelling);
}

bool token_accept(struct compiler *compiler, const char *spelling)
{
	if (!token_is(compiler, spelling))
		return false;
	token_take(compiler);
	return true;
}

void token_expect(struct compiler *compiler, const char *spelling)
{
	if (!token_accept(compiler, spelling))
		token_refuse(compiler, arena_printf(compiler->arena, "'%s'", spelling));
}

void token_refuse(struct compiler *compiler, const char *wanted)
{
	static const struct {
		const char *written, *meant;
	} slips[] = { { "=", "==" }, { "=~", "~" }, { "and", "&&" }, { "or", "||" }, { ",", "&&" } };
	const struct token *token = &compiler->token;
	const char *hint = token_is(compiler, "++") || token_is(compiler, "--") ? "; expressions change nothing" : "";

	for (size_t i = 0; i < COUNT_OF(slips); i++)
		if (token_is(compiler, slips[i].written))
			hint = arena_printf(compiler->arena, "; did you mean %s?", slips[i].meant);
	if (token->kind == TOKEN_END)
		compiler_fail(compiler, token->at, "expected %s, but the expression ends", wanted);
	else
		compiler_fail(compiler, token->at, "expected %s, not '%.*s'%s", wanted,
			      (int)MIN(token->end - token->at, 40), token->at, hint);
}
