#include "analyze/path/path.h"

#include <string.h>

#include "analyze/path/site.h"

void path_add_call_in(struct catalog *catalog, struct path *path, uint64_t returns_to)
{
	struct instruction call;
	struct site site;

	if (!path->start || !returns_to)
		return;
	site = site_at(catalog, returns_to - arch.call_size);
	if (!site_decode(catalog, &site, &call) || call.flow != FLOW_REL_CALL || call.target != path->start)
		return;
	vec_push(&path->branches, { 0 });
	memmove(path->branches.items + 1, path->branches.items, (path->branches.count - 1) * sizeof(struct branch));
	path->branches.items[0] =
		(struct branch){ .from = site.address, .to = path->start, .kind = BRANCH_REL_CALL, .depth = -1 };
	path->start = 0;
}
