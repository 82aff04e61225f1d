#include "analyze/condition/guess.h"

#include "analyze/condition/member.h"
#include "base/text.h"

/* Each exact member counts 1, each struct in its place 2, and a name that the function shares 1. */
#define EVIDENCE_NEEDED 3
#define MISFIT (-1000)
#define USES_MAX 32
#define CANDIDATES_MAX 256
#define PLACES_MAX 16
#define EMBEDDING_DEPTH_MAX 8
#define VISITS_MAX 100000
#define OFFSET_MAX (1 << 20)

/* Something that the path did at an offset from the pointer: read or wrote `size` bytes, or lent a struct. */
struct use {
	int64_t offset;
	uint8_t size;
	const struct type *lent;
};

struct guesser {
	struct arena *arena;
	vec(struct use) uses;
	const struct symbol *function;
	struct guessed_object best;
	int best_evidence;
	bool is_tied;
	size_t visits;
};

typedef vec(struct guessed_object) place_vec;

static void add_use(struct guesser *guesser, struct use use)
{
	vec_each (known, &guesser->uses)
		if (known->offset == use.offset && known->size == use.size)
			return;
	if (guesser->uses.count < USES_MAX && use.offset > -OFFSET_MAX && use.offset < OFFSET_MAX)
		vec_push(&guesser->uses, use);
}

static void collect_uses(struct catalog *catalog, const struct replayed *replayed, const struct term *pointer,
			 struct guesser *guesser)
{
	vec_each (access, &replayed->accesses) {
		struct use use = { .size = access->size };

		if (term_without_offset(access->address, &use.offset) == pointer)
			add_use(guesser, use);
	}
	vec_each (call, &replayed->calls) {
		for (size_t i = 0; i < ARGUMENT_REGISTERS; i++) {
			struct use use = { 0 };
			const struct type *prototype =
				term_without_offset((*call)->arguments[i], &use.offset) == pointer
					? prototype_of(catalog, (*call)->function)
					: NULL;
			size_t index = parameter_index(prototype, i);
			const struct type *type = index == SIZE_MAX ? NULL : type_members(prototype).items[index].type;

			use.lent = type && type->kind == TYPE_POINTER ? type->target : NULL;
			if (use.lent && use.lent->kind == TYPE_STRUCT && use.lent->tag)
				add_use(guesser, use);
		}
	}
}

/* Appends the places in `outer` that hold a struct with that tag. */
static void find_embedded(struct guesser *guesser, const struct type *outer, const char *tag, struct guessed_object at,
			  unsigned int depth, place_vec *places)
{
	struct members members = depth < EMBEDDING_DEPTH_MAX ? type_members(outer) : (struct members){ 0 };

	if (text_equal(outer->tag, tag)) {
		if (places->count < PLACES_MAX)
			vec_push(places, at);
		return;
	}
	for (size_t i = 0; i < members.count && ++guesser->visits < VISITS_MAX; i++) {
		const struct member *member = &members.items[i];
		struct guessed_object inner = { at.type, at.offset + member->bit_offset / 8, at.member };

		if (!type_is_aggregate(member->type))
			continue;
		if (member->name && *member->name)
			inner.member = at.member ? arena_printf(guesser->arena, "%s.%s", at.member, member->name)
						 : member->name;
		find_embedded(guesser, member->type, tag, inner, depth + 1, places);
	}
}

static int evidence_of_use(struct guesser *guesser, const struct guessed_object *guess, const struct use *use)
{
	int64_t offset = guess->offset + use->offset;
	struct access access = { 8 * offset, .end_bit = 8 * (offset + use->size) };
	cleanup_vec place_vec places = { 0 };
	struct found_member found;

	if (offset < 0 || offset + use->size > guess->type->size)
		return MISFIT;
	if (use->lent) {
		find_embedded(guesser, guess->type, use->lent->tag, (struct guessed_object){ 0 }, 0, &places);
		vec_each (place, &places)
			if (place->offset == offset)
				return 2;
		return MISFIT;
	}
	if (member_find(guesser->arena, guess->type, &access, &found) && found.width == 8U * use->size)
		return 1;
	/* Code reads several bit-fields or members at once, and one byte of a set of flags. */
	access.end_bit = access.first_bit + 1;
	if (!member_find(guesser->arena, guess->type, &access, &found))
		return MISFIT;
	if (found.type->kind == TYPE_POINTER)
		return MISFIT;
	return use->size == 1 || (found.first_bit == access.first_bit && found.width < 8U * use->size) ? 0 : MISFIT;
}

/* Whether a word of the struct's name is in that of the function or its module. */
static bool is_namesake(const struct symbol *function, const struct type *type)
{
	cleanup_free char *words = xstrdup(type->tag);
	char *rest = words;

	for (const char *word; (word = strsep(&rest, "_"));)
		if (strlen(word) > 2 &&
		    (strstr(function->name, word) || (function->module && strstr(function->module, word))))
			return true;
	return false;
}

static size_t depth_of(const struct guessed_object *guess)
{
	size_t depth = 0;

	for (const char *dot = guess->member; dot; dot = strchr(dot + 1, '.'))
		depth++;
	return depth;
}

static void weigh(struct guesser *guesser, struct guessed_object guess, int evidence)
{
	int order;

	evidence += is_namesake(guesser->function, guess.type);
	vec_each (use, &guesser->uses)
		evidence += evidence < 0 ? 0 : evidence_of_use(guesser, &guess, use);
	/* What holds the right struct fits just as well. */
	order = ORDER(evidence, guesser->best_evidence) ?: ORDER(depth_of(&guesser->best), depth_of(&guess));
	if (order < 0)
		return;
	guesser->is_tied = !order;
	guesser->best_evidence = evidence;
	guesser->best = guess;
}

/* Any struct may hold one of these. */
static bool is_link(const struct type *type)
{
	return strstr(type->tag, "list_") || text_equal(type->tag, "rb_node");
}

bool guess_object(struct catalog *catalog, struct replayed *replayed, const struct term *pointer,
		  const struct type *declared, struct guessed_object *guess)
{
	struct guesser guesser = { &replayed->arena, .function = catalog_symbol(catalog, replayed->compared_at) };
	const struct fact *candidates;

	if (!guesser.function || (declared && (declared->kind != TYPE_STRUCT || !declared->tag)))
		return false;
	candidates = glossary_fact(catalog_glossary(catalog), FACT_NEARBY_STRUCTS, guesser.function->start);
	collect_uses(catalog, replayed, pointer, &guesser);
	for (size_t i = 0; i < MIN(candidates->count, CANDIDATES_MAX); i++) {
		const struct guessed_object whole = { .type = candidates->entries[i].type };
		cleanup_vec place_vec places = { 0 };

		if (whole.type->kind != TYPE_STRUCT || !whole.type->tag)
			continue;
		if (declared)
			find_embedded(&guesser, whole.type, declared->tag, whole, 0, &places);
		else
			weigh(&guesser, whole, 0);
		vec_each (place, &places)
			weigh(&guesser, *place, is_link(declared) ? 1 : 2);
	}
	vec_free(&guesser.uses);
	*guess = guesser.best;
	return guesser.best_evidence >= EVIDENCE_NEEDED && !guesser.is_tied && guesser.visits < VISITS_MAX;
}
