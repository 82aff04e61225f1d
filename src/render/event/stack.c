/* Stacks, as text and as JSON. */
#include "render/event/path.h"
#include "render/json.h"
#include "render/place_row.h"

#define LABEL_COLUMN 2

typedef vec(struct place) place_vec;

static void find_places(struct catalog *catalog, const uint64_t *frames, size_t count, place_vec *places)
{
	for (size_t i = 0; i < count; i++)
		vec_push(places, place_of_frame(catalog, frames[i]));
}

static void find_user_places(struct catalog *catalog, const struct event *event, place_vec *places)
{
	bool has_returned = event->probe->kind == PROBE_USER_FUNCTION && event->call->phase == PHASE_EXIT;

	for (size_t i = 0; i < event->user_stack_count; i++) {
		const struct user_frame *frame = &event->user_stack[i];
		struct place place = { 0 };

		/* A return address stands for the call before it. */
		if (frame->location)
			place = *catalog_place(catalog, frame->location - (i || has_returned));
		place.address = frame->location;
		place.process_address = frame->address;
		vec_push(places, place);
	}
}

/* The widest symbol and the widest line. `out` serves as scratch space. */
static void measure(struct buffer *out, const place_vec *places, size_t *symbol_width, size_t *line_width)
{
	size_t start = out->size;

	vec_each (place, places) {
		struct own_line line = place_own_line(place);

		place_put_symbol(out, place);
		*symbol_width = MAX(*symbol_width, out->size - start);
		out->size = start;
		place_put_line(out, &line, true);
		*line_width = MAX(*line_width, out->size - start);
		out->size = start;
	}
}

static void put_places_text(struct buffer *out, const struct style *style, const char *label, const place_vec *places)
{
	size_t frame_column = MAX(DETAIL_COLUMN, LABEL_COLUMN + strlen(label) + 1);
	size_t symbol_width = 0, line_width = 0, line_column;

	measure(out, places, &symbol_width, &line_width);
	line_column = frame_column + symbol_width + 2;
	vec_each (place, places) {
		struct own_line line = place_own_line(place);
		struct row row = row_begin(out, style);
		size_t start = out->size;

		if (place == places->items) {
			row_move(&row, LABEL_COLUMN, 0);
			put_text(out, label);
		}
		row_move(&row, frame_column, 0);
		place_put_symbol(out, place);
		if (line.file) {
			row_move(&row, line_column, 0);
			row_ink(&row, INK_SOURCE);
			place_put_line(out, &line, !style->columns || line_column + line_width <= style->columns);
			row_ink(&row, INK_PLAIN);
			row_put_inlined(&row, &line);
		}
		put_char(out, '\n');
		wrap_to_terminal(out, style, start, frame_column + 2);
	}
}

static void put_places_json(struct buffer *out, const place_vec *places)
{
	put_char(out, '[');
	vec_each (place, places) {
		json_separate(out);
		place_put_json(out, place);
	}
	put_char(out, ']');
}

void stack_put_text(struct buffer *out, struct catalog *catalog, const struct style *style, const char *label,
		    const uint64_t *frames, size_t count)
{
	cleanup_vec place_vec places = { 0 };

	find_places(catalog, frames, count, &places);
	put_places_text(out, style, label, &places);
}

void stack_put_json(struct buffer *out, struct catalog *catalog, const uint64_t *frames, size_t count)
{
	cleanup_vec place_vec places = { 0 };

	find_places(catalog, frames, count, &places);
	put_places_json(out, &places);
}

void user_stack_put_text(struct buffer *out, struct catalog *catalog, const struct style *style,
			 const struct event *event)
{
	cleanup_vec place_vec places = { 0 };

	find_user_places(catalog, event, &places);
	put_places_text(out, style, "ustack", &places);
}

void user_stack_put_json(struct buffer *out, struct catalog *catalog, const struct event *event)
{
	cleanup_vec place_vec places = { 0 };

	find_user_places(catalog, event, &places);
	put_places_json(out, &places);
}
