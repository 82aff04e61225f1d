#include "analyze/journey/families.h"

#include <linux/bpf.h>

/* Beyond these the older half is given up, as are packets that wait in a socket for ever. */
#define FAMILIES_MAX 8192
#define COPIES_MAX 1024

struct family {
	uint64_t id, frame_hash;
	vec(struct trail) trails; /* under way, or ended without having moved */
	bool has_journey;
};

static uint64_t hash_of_frame(const struct captured_packet *packet)
{
	return hash_bytes(packet->bytes, MIN(packet->byte_count, sizeof(packet->bytes))) ^
	       hash_string(packet->interface);
}

static void close_family(struct families *families, struct family *family)
{
	struct trail *fallback = NULL;

	vec_each (trail, &family->trails) {
		if (!trail->has_ended)
			trail_abandon(trail);
		if (trail->has_moved)
			families->take_trail(families->context, trail, NULL);
		family->has_journey |= trail->has_moved;
		fallback = !fallback || !trail->copy ? trail : fallback;
	}
	if (!family->has_journey && fallback)
		families->take_trail(families->context, fallback, NULL);
	vec_each (trail, &family->trails)
		vec_free(&trail->steps);
	vec_free(&family->trails);
	table_remove(&families->by_id, family->id);
	if (table_get(&families->passed_frames, family->frame_hash) == family)
		table_remove(&families->passed_frames, family->frame_hash);
	free(family);
}

static void close_oldest(struct families *families, size_t count)
{
	cleanup_vec u64_vec ids = { 0 };

	table_each (slot, &families->by_id)
		vec_push(&ids, slot->key);
	vec_sort(&ids, compare_u64);
	for (size_t i = 0; i < MIN(count, ids.count); i++)
		close_family(families, table_get(&families->by_id, ids.items[i]));
}

/* A driver builds the sk_buff after its XDP program has run, so only the frame's bytes connect the two. */
static struct family *adopt_frame(struct families *families, const struct event *event)
{
	struct captured_packet packet;
	struct family *family;

	if (stage_of(event->probe) != AT_RECEIVE || !event_packet(event, &packet))
		return NULL;
	family = table_remove(&families->passed_frames, hash_of_frame(&packet));
	if (family)
		table_remove(&families->by_id, family->id);
	return family;
}

static struct family *begin_family(struct families *families, const struct event *event)
{
	const struct captured_trail mark = event_trail(event);
	struct family *family = adopt_frame(families, event);

	if (!family) {
		if (families->by_id.count == FAMILIES_MAX)
			close_oldest(families, FAMILIES_MAX / 2);
		family = xcalloc(1, sizeof(*family));
		vec_push(&family->trails, { .copy = mark.copy });
		families->count++;
	}
	family->id = mark.id;
	table_put(&families->by_id, mark.id, family);
	return family;
}

static struct trail *trail_under_way(const struct family *family, uint32_t copy)
{
	vec_each (trail, &family->trails)
		if (trail->copy == copy && !trail->has_ended)
			return trail;
	return NULL;
}

static void add_copy(struct family *family, struct trail *original, uint32_t number)
{
	struct trail copy;

	original->has_moved = false;
	trail_copy(&copy, original);
	copy.copy = number;
	vec_push(&family->trails, copy);
}

/* No hook sees what becomes of a frame that has no sk_buff. */
static void end_frame(struct families *families, struct family *family, struct trail *trail)
{
	const struct step *step = vec_last(&trail->steps);

	if (step->verdict != XDP_PASS || !step->has_packet) {
		trail_abandon(trail);
		return;
	}
	family->frame_hash = hash_of_frame(&step->packet);
	table_put(&families->passed_frames, family->frame_hash, family);
}

static bool is_bare_frame(const struct trail *trail, const struct event *event)
{
	const struct field *result = probe_result(event->probe);

	return trail->steps.count && trail->steps.items[0].stage == AT_PROGRAM && result &&
	       result->format == FORMAT_XDP_VERDICT;
}

static bool have_all_ended(const struct family *family)
{
	vec_each (trail, &family->trails)
		if (!trail->has_ended)
			return false;
	return true;
}

void families_take(struct families *families, const struct event *event)
{
	const struct captured_trail mark = event_trail(event);
	struct family *family = table_get(&families->by_id, mark.id);
	struct trail *trail;

	if (!family && mark.id && !mark.copy && stage_tries_filter(stage_of(event->probe)))
		family = begin_family(families, event);
	trail = family ? trail_under_way(family, mark.copy) : NULL;
	if (!trail)
		return;
	trail_take(trail, event);
	if (mark.new_copy && family->trails.count < COPIES_MAX) {
		add_copy(family, trail, mark.new_copy);
		return;
	}
	if (is_bare_frame(trail, event))
		end_frame(families, family, trail);
	/* The drop of an original is news, whatever its copies do. */
	if (trail->has_ended && (trail->has_moved || (trail->fate == FATE_DROPPED && !trail->copy))) {
		families->take_trail(families->context, trail, event);
		family->has_journey = true;
		vec_free(&trail->steps);
		*trail = family->trails.items[--family->trails.count];
	}
	if (have_all_ended(family))
		close_family(families, family);
}

void families_end(struct families *families)
{
	close_oldest(families, families->by_id.count);
	table_free(&families->by_id);
	table_free(&families->passed_frames);
}
