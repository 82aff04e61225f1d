/* Prints branch paths, in the view that the style asks for, and stacks. Each has a form for text and one for JSON. */
#pragma once

#include "analyze/path/executed.h"
#include "event/catalog.h"
#include "event/event.h"
#include "render/style.h"

/* `instructions` are those of the path, unless the view is of branches. Whole lines, from "  path  ..." on. */
void view_put_text(struct buffer *out, struct catalog *catalog, const struct style *style, const struct path *path,
		   const executed_vec *instructions);
/* The value of "branches", with "lines" or "instructions" beside "entries". */
void view_put_json(struct buffer *out, struct catalog *catalog, const struct style *style, const struct path *path,
		   const executed_vec *instructions);

/* Whole lines, indented under the event's own: "  path  ..." and a line for each branch. */
void path_put_text(struct buffer *out, struct catalog *catalog, const struct style *style, const struct path *path);
/* The value of "branches". */
void path_put_json(struct buffer *out, struct catalog *catalog, const struct path *path);

/* `frames` are return addresses, innermost first. Whole lines, the first labelled "  stack ". */
void stack_put_text(struct buffer *out, struct catalog *catalog, const struct style *style, const char *label,
		    const uint64_t *frames, size_t count);
/* An array of places. */
void stack_put_json(struct buffer *out, struct catalog *catalog, const uint64_t *frames, size_t count);
/* The same for the user stack of an event. */
void user_stack_put_text(struct buffer *out, struct catalog *catalog, const struct style *style,
			 const struct event *event);
void user_stack_put_json(struct buffer *out, struct catalog *catalog, const struct event *event);
