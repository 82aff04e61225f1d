/* A path in the view that the style asks for. */
#pragma once

#include "analyze/path/executed.h"
#include "render/event/path_rows.h"

/* `instructions` are those of the path, unless the view is of branches. Whole lines, from "  path  ..." on. */
void view_put_text(struct buffer *out, struct catalog *catalog, const struct style *style, const struct path *path,
		   const executed_vec *instructions);
/* The value of "branches", with "lines" or "instructions" beside "entries". */
void view_put_json(struct buffer *out, struct catalog *catalog, const struct style *style, const struct path *path,
		   const executed_vec *instructions);

/* The parts of each view: the rows between the header and a last gap, and the JSON array. */
void source_view_put_text(struct buffer *out, struct catalog *catalog, const struct style *style,
			  const executed_vec *instructions);
void source_view_put_json(struct buffer *out, struct catalog *catalog, const executed_vec *instructions);
void asm_view_put_text(struct buffer *out, struct catalog *catalog, const struct style *style,
		       const executed_vec *instructions);
void asm_view_put_json(struct buffer *out, struct catalog *catalog, const struct style *style,
		       const executed_vec *instructions);
