#include "cli/completion.h"

#include "base/escape.h"
#include "base/output.h"
#include "base/text.h"

/* Anyone can name a task or an interface, and what is offered ends up on root's command line. */
#define PLAIN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.:/@+-"

void offer(struct completion *completion, const char *name, const char *description)
{
	cleanup_buffer struct buffer line = { 0 };

	if (!*name || !starts_with(name, completion->rest) || name[strspn(name, PLAIN)])
		return;
	put_text(&line, name);
	if (description) {
		put_char(&line, '\t');
		put_safe(&line, description);
	}
	vec_push(&completion->lines, arena_strdup(&completion->arena, buffer_text(&line)));
}

void offer_all(struct completion *completion, const string_vec *names)
{
	vec_each (name, names)
		offer(completion, *name, NULL);
}

void offer_choices(struct completion *completion, const char *choices)
{
	for (char *rest = arena_strdup(&completion->arena, choices); rest;)
		offer(completion, strsep(&rest, "|"), NULL);
}

const char *completion_pass(struct completion *completion, char separator)
{
	const char *start = completion->rest, *end = strrchr(start, separator);

	if (!end)
		return NULL;
	completion->rest = end + 1;
	return arena_strndup(&completion->arena, start, end - start);
}

static int compare_lines(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

struct error *completion_print(struct completion *completion)
{
	static const char *const kinds[] = { "words", "files", "folders", "command" };
	const char *previous = NULL;
	struct output output = output_standard();

	put_format(&output.buffer, "%s\t%.*s\n", kinds[completion->kind], (int)(completion->rest - completion->word),
		   completion->word);
	vec_sort(&completion->lines, compare_lines);
	vec_each (line, &completion->lines) {
		if (!text_equal(*line, previous))
			put_format(&output.buffer, "%s\n", *line);
		previous = *line;
	}
	return output_finish(&output);
}

void completion_free(struct completion *completion)
{
	vec_free(&completion->lines);
	arena_free(&completion->arena);
}
