/* A path as JSON. */
#include "base/escape.h"
#include "render/path.h"
#include "render/place.h"

static void put_end(struct buffer *out, struct catalog *catalog, const char *key, uint64_t address)
{
	if (!address)
		return;
	put_text(out, key);
	place_put_json(out, catalog_place(catalog, address));
	put_char(out, ',');
}

static void put_entry(struct buffer *out, struct catalog *catalog, const struct branch *branch)
{
	put_char(out, '{');
	put_end(out, catalog, "\"from\":", branch->from);
	put_end(out, catalog, "\"to\":", branch->to);
	if (branch->kind != BRANCH_UNKNOWN) {
		put_text(out, "\"kind\":\"");
		put_text(out, branch_kind_name(branch->kind));
		put_text(out, "\",");
	}
	put_text(out, "\"depth\":");
	put_signed(out, branch->depth);
	if (branch->cycles) {
		put_text(out, ",\"cycles\":");
		put_unsigned(out, branch->cycles);
	}
	if (branch->prediction != PREDICTION_UNKNOWN)
		put_text(out,
			 branch->prediction == MISPREDICTED ? ",\"mispredicted\":true" : ",\"mispredicted\":false");
	if (branch->after_gap)
		put_text(out, ",\"gap\":true");
	if (branch->opaque)
		put_text(out, ",\"opaque\":true");
	put_char(out, '}');
}

void path_put_json(struct buffer *out, struct catalog *catalog, const struct path *path)
{
	put_text(out, path->source == SOURCE_SOFT ? "{\"source\":\"soft\"" : "{\"source\":\"lbr\"");
	put_text(out, path->complete ? ",\"complete\":true" : ",\"complete\":false");
	if (path->flaw) {
		put_text(out, ",\"flaw\":");
		put_json(out, path->flaw);
	}
	if (path->ends_in_gap)
		put_text(out, ",\"ends_in_gap\":true");
	put_text(out, ",\"entries\":[");
	vec_each (branch, &path->branches) {
		if (branch != path->branches.items)
			put_char(out, ',');
		put_entry(out, catalog, branch);
	}
	put_text(out, "]}");
}
