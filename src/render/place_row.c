#include "render/place_row.h"

#include "base/escape.h"

void row_put_inlined(struct row *row, const struct own_line *line)
{
	static const char lead[] = "  in ";

	if (!line->inlined || !row_has_room(row, strlen(lead) + strlen(line->inlined)))
		return;
	row_ink(row, INK_FAINT);
	put_text(row->out, lead);
	put_safe(row->out, line->inlined);
	row_ink(row, INK_PLAIN);
}
