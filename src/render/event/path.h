/* Branch paths and stacks, as text and as JSON. */
#pragma once

#include "analyze/path/path.h"
#include "event/catalog.h"
#include "event/event.h"
#include "event/sample.h"
#include "render/style.h"

/* Whole lines, indented under the event's own: "  path  ..." and a line for each branch. */
void path_put_text(struct buffer *out, struct catalog *catalog, const struct style *style, const struct path *path);
/* The value of "branches". */
void path_put_json(struct buffer *out, struct catalog *catalog, const struct path *path);
void sample_branches_put_json(struct buffer *out, struct catalog *catalog, const struct sample_record *sample);

/* `frames` are return addresses, innermost first. Whole lines, the first labelled "  stack ". */
void stack_put_text(struct buffer *out, struct catalog *catalog, const struct style *style, const char *label,
		    const uint64_t *frames, size_t count);
/* An array of places. */
void stack_put_json(struct buffer *out, struct catalog *catalog, const uint64_t *frames, size_t count);
/* The same for the user stack of an event. */
void user_stack_put_text(struct buffer *out, struct catalog *catalog, const struct style *style,
			 const struct event *event);
void user_stack_put_json(struct buffer *out, struct catalog *catalog, const struct event *event);
