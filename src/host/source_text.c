#include "host/source_text.h"

#include <ctype.h>

#include "base/file.h"
#include "host/source_search.h"

#define LINE_LENGTH_MAX 400

struct source_text {
	struct buffer contents;
	string_vec lines; /* none if the file was not found */
};

struct source_texts {
	struct source_search search;
	struct table by_name; /* by the pointer that the debug file gave */
	struct arena arena;
};

/* Ends the line in place, without the space around it and with none of its tabs. */
static const char *tidy(char *start, char *end)
{
	while (start < end && isspace((unsigned char)*start))
		start++;
	if (end - start > LINE_LENGTH_MAX) {
		end = start + LINE_LENGTH_MAX;
		memset(end - 3, '.', 3);
	}
	while (end > start && isspace((unsigned char)end[-1]))
		end--;
	*end = '\0';
	for (char *tab = start; (tab = strchr(tab, '\t'));)
		*tab = ' ';
	return start;
}

static void read_lines(const struct log *log, const char *path, struct source_text *text)
{
	struct error *error = file_read(path, &text->contents);
	char *next = text->contents.bytes;

	if (error) {
		log_error(log, error, "some source text is missing");
		return;
	}
	log_debug(log, "source text comes from %s", path);
	for (char *last = next + text->contents.size; next < last;) {
		char *end = memchr(next, '\n', (size_t)(last - next));

		end = end ? end : last;
		vec_push(&text->lines, tidy(next, end));
		next = end + 1;
	}
}

static const char *text_at(struct source_texts *texts, const struct debug_file *file, enum symbol_kind kind,
			   const char *name, uint32_t line)
{
	const struct source_file *source = name && line ? debug_file_source(file, name) : NULL;
	struct source_text *text = table_get(&texts->by_name, (uintptr_t)name);

	if (!source)
		return NULL;
	if (!text) {
		const char *path = source_search_find(&texts->search, file, source, kind == SYMBOL_KERNEL);

		text = arena_new(&texts->arena, struct source_text);
		table_put(&texts->by_name, (uintptr_t)name, text);
		if (path)
			read_lines(texts->search.host->log, path, text);
	}
	return line <= text->lines.count && *text->lines.items[line - 1] ? text->lines.items[line - 1] : NULL;
}

void source_text_fill(struct host *host, const struct debug_file *file, enum symbol_kind kind, struct source_line *line)
{
	struct inline_frame *frames;

	if (!host->wants_source_text)
		return;
	if (!host->sources) {
		host->sources = xcalloc(1, sizeof(*host->sources));
		host->sources->search.host = host;
	}
	line->text = text_at(host->sources, file, kind, line->file, line->line);
	if (!line->inlined_count)
		return;
	frames = arena_memdup(&host->sources->arena, line->inlined, line->inlined_count * sizeof(*frames));
	for (size_t i = 0; i < line->inlined_count; i++)
		frames[i].text = text_at(host->sources, file, kind, frames[i].file, frames[i].line);
	line->inlined = frames;
}

void source_texts_close(struct source_texts *texts)
{
	if (!texts)
		return;
	table_each (slot, &texts->by_name) {
		struct source_text *text = slot->value;

		buffer_free(&text->contents);
		vec_free(&text->lines);
	}
	table_free(&texts->by_name);
	source_search_free(&texts->search);
	arena_free(&texts->arena);
	free(texts);
}
