#include "expr/compiler.h"

#include "base/escape.h"

/* How many bytes of a long text are shown on each side of the spot. */
#define WINDOW_REACH 60

static bool continues_character(char byte)
{
	return (byte & 0xc0) == 0x80;
}

/* wcwidth() would depend on the locale, which lbrtrace does not set. */
static unsigned int character_width(uint32_t code)
{
	static const struct {
		uint32_t first, last;
		unsigned int width;
	} ranges[] = {
		{ 0x300, 0x36f, 0 },   { 0x1100, 0x115f, 2 },	{ 0x200b, 0x200d, 0 },	 { 0x2e80, 0xa4cf, 2 },
		{ 0xac00, 0xd7a3, 2 }, { 0xf900, 0xfaff, 2 },	{ 0xfe00, 0xfe0f, 0 },	 { 0xff01, 0xff60, 2 },
		{ 0xffe0, 0xffe6, 2 }, { 0x1f300, 0x1faff, 2 }, { 0x20000, 0x3fffd, 2 },
	};

	for (size_t i = 0; i < COUNT_OF(ranges); i++)
		if (code >= ranges[i].first && code <= ranges[i].last)
			return ranges[i].width;
	return 1;
}

/* `text` is valid UTF-8. */
static size_t text_width(const char *text)
{
	size_t width = 0;

	while (*text) {
		uint32_t code = (uint8_t)*text++;

		if (code >= 0xc0)
			code &= code >= 0xf0 ? 0x07 : code >= 0xe0 ? 0x0f : 0x1f;
		while (continues_character(*text))
			code = code << 6 | (*text++ & 0x3f);
		width += character_width(code);
	}
	return width;
}

static void put_spot(struct buffer *out, const char *text, const char *at)
{
	const char *start = at - MIN(at - text, WINDOW_REACH), *end = at + strnlen(at, WINDOW_REACH);
	size_t line = out->size, column;

	while (start < at && continues_character(*start))
		start++;
	while (end > at && continues_character(*end))
		end--;
	put_text(out, start == text ? "  " : "  ...");
	put_escaped(out, start, at - start);
	column = text_width(buffer_text(out) + line);
	put_escaped(out, at, end - at);
	put_text(out, *end ? "...\n" : "\n");
	put_repeated(out, ' ', column);
	put_char(out, '^');
}

void compiler_fail(struct compiler *compiler, const char *at, const char *format, ...)
{
	cleanup_buffer struct buffer spot = { 0 };
	cleanup_free char *cause = NULL;
	va_list arguments;

	if (compiler->error)
		return;
	va_start(arguments, format);
	cause = xvasprintf(format, arguments);
	va_end(arguments);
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
