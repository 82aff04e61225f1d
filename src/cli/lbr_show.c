#include "cli/lbr_show.h"

#include "host/provider.h"
#include "render/event/path.h"
#include "render/json.h"
#include "render/place.h"
#include "source/lbr/snapshot_ring.h"

#define KIND_WIDTH 10
#define PLACE_WIDTH 40

static void put_recorder(const struct lbr_show *show, uint32_t depth)
{
	put_format(show->out, "%s, %u entries, ", lbr_kind_name(show->kind), depth);
	branch_selection_put(show->out, &show->hold->setting.kept);
	put_char(show->out, '\n');
}

static void put_kinds_json(struct buffer *out, const char *key, uint32_t kinds)
{
	json_key(out, key);
	put_char(out, '[');
	for (enum branch_kind kind = 0; kind < BRANCH_UNKNOWN; kind++) {
		if (!(kinds & BRANCH_BIT(kind)))
			continue;
		json_separate(out);
		put_json(out, branch_kind_name(kind));
	}
	put_char(out, ']');
}

static void put_setting_json(const struct lbr_show *show, uint32_t depth)
{
	cleanup_vec string_vec words = { 0 };

	json_string(show->out, "kind", lbr_kind_name(show->kind));
	if (depth)
		json_number(show->out, "depth", depth);
	if (!show->hold->has_setting)
		return;
	branch_exclusion_words(&show->hold->setting.asked, &words);
	json_key(show->out, "filter");
	put_char(show->out, '[');
	vec_each (word, &words) {
		json_separate(show->out);
		put_json(show->out, *word);
	}
	put_char(show->out, ']');
	put_kinds_json(show->out, "software", lbr_setting_surplus(&show->hold->setting));
}

void lbr_show_setting(const struct lbr_show *show, uint32_t depth)
{
	uint32_t surplus = lbr_setting_surplus(&show->hold->setting);

	if (show->format == OUTPUT_JSON) {
		json_begin(show->out, "lbr_setting");
		put_setting_json(show, depth);
		json_end(show->out);
		return;
	}
	put_text(show->out, "recording: ");
	put_recorder(show, depth);
	if (!surplus)
		return;
	put_text(show->out, "dropped in software, which costs ring depth: ");
	branch_kinds_put(show->out, surplus);
	put_char(show->out, '\n');
}

static void begin_cpu_json(const struct lbr_show *show, const char *type, const struct lbr_reading *reading)
{
	json_begin(show->out, type);
	json_number(show->out, "cpu", reading->cpu);
	json_bool(show->out, "recording", !reading->loss);
	json_string(show->out, "reason", reading->loss);
	put_setting_json(show, reading->depth);
}

void lbr_show_state(const struct lbr_show *show, const struct lbr_reading *reading)
{
	if (show->format == OUTPUT_JSON) {
		begin_cpu_json(show, "lbr_state", reading);
		json_end(show->out);
	} else if (reading->loss) {
		put_format(show->out, "cpu %u  not recording: %s\n", reading->cpu, reading->loss);
	} else {
		put_format(show->out, "cpu %u  recording: ", reading->cpu);
		put_recorder(show, reading->depth);
	}
}

static void put_padded_symbol(struct buffer *out, struct catalog *catalog, uint64_t address, bool pads)
{
	const struct place place = *catalog_place(catalog, address);
	size_t start = out->size;

	place_put_symbol(out, &place);
	if (pads && out->size - start < PLACE_WIDTH)
		put_repeated(out, ' ', PLACE_WIDTH - (out->size - start));
}

static void put_branch_text(struct buffer *out, struct catalog *catalog, const struct branch *branch)
{
	put_format(out, "  %-*s", KIND_WIDTH - 1, branch_kind_name(branch->kind) ?: "?");
	put_char(out, ' ');
	put_padded_symbol(out, catalog, branch->from, true);
	put_text(out, " -> ");
	put_padded_symbol(out, catalog, branch->to, branch->prediction || branch->cycles);
	if (branch->prediction != PREDICTION_UNKNOWN)
		put_text(out, branch->prediction == MISPREDICTED ? "  mispredicted" : "  predicted");
	if (branch->cycles)
		put_format(out, "  %u cycles", branch->cycles);
	put_char(out, '\n');
}

static void put_ring_text(struct buffer *out, struct catalog *catalog, const struct lbr_reading *reading,
			  const struct ring_branches *ring)
{
	put_format(out, "cpu %u  %zu of %u entries, oldest first", reading->cpu, ring->path.branches.count,
		   reading->depth);
	if (ring->dropped)
		put_format(out, "; %u dropped by the filter", ring->dropped);
	if (ring->own)
		put_format(out, "; %u of lbrtrace's own removed", ring->own);
	if (!reading->by_interrupt)
		put_text(out, "; lbrtrace had to run on this CPU, so these lead to its own system call");
	put_char(out, '\n');
	vec_each (branch, &ring->path.branches)
		put_branch_text(out, catalog, branch);
}

void lbr_show_ring(const struct lbr_show *show, const struct lbr_reading *reading)
{
	const struct lbr_setting *setting = &show->hold->setting;
	const struct ring_snapshot snapshot = {
		.entries = reading->entries,
		.count = reading->depth,
		.by_interrupt = reading->by_interrupt,
		.unbroken = setting->request.recorded.kinds == BRANCH_ALL && setting->kept.kernel && setting->kept.user,
	};
	struct catalog *catalog = host_catalog(show->hold->host);
	struct ring_branches ring;

	if (reading->loss) {
		lbr_show_state(show, reading);
		return;
	}
	ring = ring_from_snapshot(catalog, &snapshot, &setting->kept);
	if (show->format == OUTPUT_JSON) {
		begin_cpu_json(show, "lbr_ring", reading);
		json_number(show->out, "own", ring.own);
		json_number(show->out, "dropped", ring.dropped);
		if (!reading->by_interrupt)
			put_text(show->out, ",\"local\":true");
		json_key(show->out, "branches");
		path_put_json(show->out, catalog, &ring.path);
		json_end(show->out);
	} else {
		put_ring_text(show->out, catalog, reading, &ring);
	}
	path_free(&ring.path);
}
