#include "render/event/view.h"

#include "render/event/path.h"
#include "render/json.h"

void view_put_text(struct buffer *out, struct catalog *catalog, const struct style *style, const struct path *path,
		   const executed_vec *instructions)
{
	/* Without the code, the branches are all there is to show. */
	if (style->view == VIEW_BRANCHES || !instructions->count) {
		path_put_text(out, catalog, style, path);
		if (style->view != VIEW_BRANCHES && path->branches.count)
			put_text(out, "    (shown as branches: the code could not be read)\n");
		return;
	}
	path_put_header(out, style, path);
	(style->view == VIEW_SOURCE ? source_view_put_text : asm_view_put_text)(out, catalog, style, instructions);
	if (path->ends_in_gap || vec_last(instructions)->taken != vec_last(&path->branches))
		page_put_gap(&(struct page){ .out = out, .style = style }, NULL, 0);
}

void view_put_json(struct buffer *out, struct catalog *catalog, const struct style *style, const struct path *path,
		   const executed_vec *instructions)
{
	path_put_json(out, catalog, path);
	if (style->view == VIEW_BRANCHES)
		return;
	/* Reopens the object. */
	out->size--;
	if (style->view == VIEW_SOURCE) {
		json_key(out, "lines");
		source_view_put_json(out, catalog, instructions);
	} else {
		json_key(out, "instructions");
		asm_view_put_json(out, catalog, style, instructions);
	}
	put_char(out, '}');
}
