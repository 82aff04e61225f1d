#include "analyze/condition/member.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/buffer.h"
#include "base/text.h"

/* The types may come from a file, and then be endless. */
#define DEPTH_MAX 16
#define VISITS_MAX 20000
#define RIVALS_SHOWN 3

struct candidate {
	struct found_member member;
	unsigned int rank; /* the lowest is the best */
};

struct search {
	struct arena *arena;
	const struct access *access;
	vec(struct candidate) candidates;
	size_t visits;
};

/* A place on the way down. */
struct spot {
	struct found_member member;
	unsigned int depth, names;
	bool has_used_index;
};

const char *resource_limit_name(uint64_t number)
{
	static const char *const names[] = { "RLIMIT_CPU",	"RLIMIT_FSIZE", "RLIMIT_DATA",	 "RLIMIT_STACK",
					     "RLIMIT_CORE",	"RLIMIT_RSS",	"RLIMIT_NPROC",	 "RLIMIT_NOFILE",
					     "RLIMIT_MEMLOCK",	"RLIMIT_AS",	"RLIMIT_LOCKS",	 "RLIMIT_SIGPENDING",
					     "RLIMIT_MSGQUEUE", "RLIMIT_NICE",	"RLIMIT_RTPRIO", "RLIMIT_RTTIME" };

	return number < COUNT_OF(names) ? names[number] : NULL;
}

static bool is_word_character(char character)
{
	return isalnum((unsigned char)character) || character == '_';
}

static bool mentions(const char *text, const char *word)
{
	for (const char *at = text; at && word && *word && (at = strstr(at, word)); at++)
		if ((at == text || !is_word_character(at[-1])) && !is_word_character(at[strlen(word)]))
			return true;
	return false;
}

static void add_candidate(struct search *search, const struct spot *spot)
{
	const struct access *access = search->access;
	const struct found_member *member = &spot->member;
	unsigned int rank = 0;

	if (access->index && !spot->has_used_index)
		return;
	rank = 2 * rank + !mentions(access->source, member->name);
	rank = 2 * rank + (access->wants_pointer && member->type->kind != TYPE_POINTER);
	rank = 2 * rank + (member->width != access->end_bit - access->first_bit);
	vec_push(&search->candidates, { *member, rank * (DEPTH_MAX + 1) + spot->names });
}

static void visit(struct search *search, struct spot spot);

/* `count` is 0 if the elements have no known end. */
static void visit_element(struct search *search, struct spot spot, const struct type *element, uint32_t count)
{
	const struct access *access = search->access;
	int64_t bits = 8 * (int64_t)element->size, distance = access->first_bit - spot.member.first_bit;
	bool is_indexed = access->index && !spot.has_used_index && access->scale == element->size;
	int64_t number = bits ? distance / bits - (distance % bits < 0) : 0;
	const char *limit = text_equal(element->tag, "rlimit") && count ? resource_limit_name(number) : NULL;
	const char *index = limit ?: arena_printf(search->arena, "%" PRId64, number);

	if (!bits || (count && number >= count))
		return;
	if (is_indexed)
		index = number ? arena_printf(search->arena, "%s %c %" PRId64, access->index, number < 0 ? '-' : '+',
					      number < 0 ? -number : number)
			       : access->index;
	spot.has_used_index |= is_indexed;
	spot.member.path = arena_printf(search->arena, "%s[%s]", spot.member.path, index);
	spot.member.first_bit += number * bits;
	spot.member.type = element;
	spot.member.width = (uint32_t)bits;
	visit(search, spot);
}

static void visit_members(struct search *search, const struct spot *outer)
{
	struct members members = type_members(outer->member.type);

	for (size_t i = 0; i < members.count && ++search->visits < VISITS_MAX; i++) {
		const struct member *member = &members.items[i];
		bool is_open_ended = i + 1 == members.count && member->type->kind == TYPE_ARRAY && !member->type->count;
		struct spot spot = *outer;

		spot.member.type = member->type;
		spot.member.first_bit += member->bit_offset;
		spot.member.width = member->bit_size ?: 8 * member->type->size;
		if (search->access->first_bit < spot.member.first_bit ||
		    (!is_open_ended && search->access->end_bit > spot.member.first_bit + spot.member.width))
			continue;
		if (member->name) {
			spot.member.path = arena_printf(search->arena, "%s%s%s", outer->member.path,
							*outer->member.path ? "." : "->", member->name);
			spot.member.name = member->name;
			spot.names++;
		}
		visit(search, spot);
	}
}

static void visit(struct search *search, struct spot spot)
{
	const struct access *access = search->access;
	const struct type *type = spot.member.type;
	bool is_scalar = (type_is_integer(type) || type->kind == TYPE_POINTER) && spot.member.width <= 64;
	bool starts_here = spot.names && spot.member.first_bit == access->first_bit &&
			   spot.has_used_index == (access->index != NULL);

	if (++spot.depth > DEPTH_MAX)
		return;
	if (access->wants_address ? starts_here
				  : is_scalar && access->end_bit <= spot.member.first_bit + spot.member.width)
		add_candidate(search, &spot);
	else if (type_is_aggregate(type))
		visit_members(search, &spot);
	else if (type->kind == TYPE_ARRAY)
		visit_element(search, spot, type->target, type->count);
}

/* The kernel often has a member twice: once to read, and once with underscores to write. */
static bool are_twins(const char *a, const char *b)
{
	for (; *a || *b; a++, b++) {
		a += strspn(a, "_");
		b += strspn(b, "_");
		if (*a != *b)
			return false;
		if (!*a)
			break;
	}
	return true;
}

static void name_rivals(struct search *search, const struct candidate *best, struct found_member *found)
{
	const struct candidate *previous = best;
	cleanup_buffer struct buffer names = { 0 };
	size_t count = 0;

	found->is_type_certain = true;
	vec_each (each, &search->candidates) {
		const struct found_member *rival = &each->member;

		if (each->rank / (DEPTH_MAX + 1) != best->rank / (DEPTH_MAX + 1) ||
		    are_twins(rival->path, found->path) || text_equal(rival->name, found->name) ||
		    text_equal(rival->name, previous->member.name))
			continue;
		found->is_type_certain &= each->rank > best->rank || text_equal(rival->type->name, found->type->name);
		if (count++ < RIVALS_SHOWN)
			put_format(&names, "%s%s", names.size ? ", " : "", rival->path + strspn(rival->path, "->"));
		previous = each;
	}
	if (count > RIVALS_SHOWN)
		put_format(&names, " and %zu more", count - RIVALS_SHOWN);
	found->rivals = count ? arena_strdup(search->arena, buffer_text(&names)) : NULL;
}

/* The kernel's own macros give the members that all sockets share these shorter names. */
static void shorten(struct arena *arena, struct found_member *found)
{
	static const char long_form[] = "__sk_common.skc_";
	const char *at = strstr(found->path, long_form);

	if (at)
		found->path =
			arena_printf(arena, "%.*ssk_%s", (int)(at - found->path), found->path, at + strlen(long_form));
}

bool member_find(struct arena *arena, const struct type *target, const struct access *access,
		 struct found_member *found)
{
	struct search search = { arena, .access = access };
	const struct spot top = { .member = { "", .type = target, .width = 8 * target->size } };
	bool is_inside = access->first_bit >= 0 && (type_is_aggregate(target) || access->first_bit < top.member.width);
	const struct candidate *best = NULL;

	if (is_inside)
		visit(&search, top);
	/* Past the end of a struct lies the struct that holds it, more often than its neighbour in an array. */
	if (!search.candidates.count &&
	    (!type_is_aggregate(target) || (access->index && access->scale == target->size)))
		visit_element(&search, top, target, 0);
	vec_each (each, &search.candidates)
		if (!best || each->rank < best->rank)
			best = each;
	if (best) {
		*found = best->member;
		name_rivals(&search, best, found);
		shorten(arena, found);
	}
	vec_free(&search.candidates);
	return best;
}
