#include "match/match.h"

#include <bpf/libbpf.h>

#include "match/matchers.h"

#define WORDS(name) offsetof(struct target_words, name)

/* In the order of matching. */
static const struct {
	size_t words;
	struct error *(*match)(struct matches *matches, const char *word, struct table *seen);
} kinds[] = {
	{ WORDS(objects), load_object },	   { WORDS(kernel_functions), match_kernel_functions },
	{ WORDS(programs), match_programs },	   { WORDS(xdp_interfaces), match_xdp },
	{ WORDS(tc_interfaces), match_tc },	   { WORDS(user_functions), match_user_functions },
	{ WORDS(usdt_probes), match_usdt_probes }, { WORDS(syscalls), match_syscalls },
	{ WORDS(tracepoints), match_tracepoints }, { WORDS(raw_tracepoints), match_raw_tracepoints },
	{ WORDS(lsm_hooks), match_lsm_hooks },	   { WORDS(waits), match_waits },
};

static string_vec *words_of_kind(const struct target_words *words, size_t kind)
{
	return (string_vec *)((char *)words + kinds[kind].words);
}

struct match *match_add(struct matches *matches, enum probe_kind kind, const char *name, uint64_t address)
{
	struct match *match = arena_new(&matches->arena, struct match);

	vec_push(&matches->all, match);
	match->probe = (struct probe){ .kind = kind, .name = name, .address = address };
	return match;
}

void match_refuse(struct matches *matches, struct match *match, const char *format, ...)
{
	cleanup_free char *reason = xformatted(format);

	if (!match->refusal)
		match->refusal = arena_strdup(&matches->arena, reason);
}

struct error *matches_find(struct matches *matches, struct host *host, struct match_request request)
{
	struct error *error;

	*matches = (struct matches){ .host = host, .request = request };
	for (size_t kind = 0; kind < COUNT_OF(kinds); kind++) {
		cleanup(table_free) struct table seen = { 0 };

		vec_each (word, words_of_kind(request.words, kind)) {
			error = kinds[kind].match(matches, *word, &seen);
			if (error)
				return error;
		}
	}
	if (request.words->surveys)
		return match_survey(matches);
	if (request.words->tick_ns)
		return match_scheduling(matches);
	if (request.words->packet_hooks)
		return match_packet_hooks(matches);
	error = matches->all.count ? NULL : match_loaded_objects(matches);
	return error || !request.tree.depth ? error : match_callees(matches);
}

void matches_free(struct matches *matches)
{
	vec_each (pass, &matches->pass_throughs)
		close_indirect(&pass->program);
	vec_each (object, &matches->objects)
		bpf_object__close(*object);
	vec_free(&matches->pass_throughs);
	vec_free(&matches->objects);
	vec_free(&matches->catch_sites);
	vec_free(&matches->all);
	arena_free(&matches->arena);
}

bool target_words_name_any(const struct target_words *words)
{
	for (size_t kind = 0; kind < COUNT_OF(kinds); kind++)
		if (words_of_kind(words, kind)->count)
			return true;
	return false;
}

bool target_words_name_programs(const struct target_words *words)
{
	return words->programs.count || words->xdp_interfaces.count || words->tc_interfaces.count ||
	       words->objects.count;
}

void target_words_free(struct target_words *words)
{
	for (size_t kind = 0; kind < COUNT_OF(kinds); kind++)
		vec_free(words_of_kind(words, kind));
	vec_free(&words->excluded);
}
