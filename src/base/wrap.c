#include "base/wrap.h"

#include <string.h>
#include <sys/ioctl.h>

#include "base/escape.h"

/* The size of the character or colour code at `text`, and the columns that it takes. */
static size_t next_glyph(const char *text, const char *end, size_t *width)
{
	uint32_t point;
	size_t size = utf8_decode((const uint8_t *)text, end - text, &point);

	if (*text != '\033') {
		*width = size ? utf8_width(point) : 1;
		return size ?: 1;
	}
	*width = 0;
	while (text + size < end && text[size - 1] != 'm')
		size++;
	return size;
}

size_t text_columns(const char *text, size_t length)
{
	size_t columns = 0, width;

	for (const char *end = text + length; text < end; columns += width)
		text += next_glyph(text, end, &width);
	return columns;
}

/* The space at which a line that starts in `column` should end, or `end`. */
static const char *find_break(const char *text, const char *end, size_t column, size_t columns, size_t indent)
{
	const char *space = NULL, *pause = NULL;
	bool is_quoted = false;
	char last = ' ';

	for (size_t size, width; text < end && (column <= columns || !space); text += size, column += width) {
		size = next_glyph(text, end, &width);
		if (!width)
			continue;
		if (*text == ' ' && last != ' ' && !is_quoted && column > indent) {
			space = text;
			if (column > columns / 2 && (strchr(",;:", last) || (text + 1 < end && text[1] == ' ')))
				pause = text;
		}
		is_quoted ^= *text == '"' && last != '\\';
		last = *text;
	}
	if (column <= columns || (!pause && !space))
		return end;
	return pause ?: space;
}

void wrap_lines(struct buffer *out, size_t start, size_t columns, size_t indent)
{
	cleanup_buffer struct buffer original = { 0 };
	const char *text, *stop;
	size_t column = 0;

	if (!columns || out->size - start <= columns)
		return;
	put_bytes(&original, out->bytes + start, out->size - start);
	out->size = start;
	for (text = original.bytes, stop = text + original.size; text < stop;) {
		const char *end = memchr(text, '\n', stop - text) ?: stop;
		const char *cut = find_break(text, end, column, columns, indent);

		put_repeated(out, ' ', column);
		put_bytes(out, text, cut - text);
		for (text = cut; text < end && *text == ' ';)
			text++;
		if (text < stop)
			put_char(out, '\n');
		column = text < end ? indent : 0;
		text += text == end && end < stop;
	}
}

unsigned int terminal_columns(int fd)
{
	struct winsize window;

	return ioctl(fd, TIOCGWINSZ, &window) ? 0 : window.ws_col;
}
