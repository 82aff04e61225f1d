#include "expr/compiler.h"

#include "base/escape.h"
#include "base/utf8.h"
#include "base/wrap.h"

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
