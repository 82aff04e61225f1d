#include "cli/pasted.h"

#include "base/buffer.h"
#include "base/text.h"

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

struct error *pasted_unquote(const char **text, struct arena *arena)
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
