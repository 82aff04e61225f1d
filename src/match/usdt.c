/* --usdt: the probes that a program or library declares. Each site is a target of its own, as its operands differ. */
#include "base/text.h"
#include "host/bpf/calls.h"
#include "match/layout.h"
#include "match/matchers.h"
#include "sym/elf_dynamic.h"

#define USDT_ARGUMENTS_MAX 12

/* As in "-4@%edi": the size, negative if it is signed, and the assembler's operand. */
static const struct type *read_argument(const char *text, struct piece *piece)
{
	char *operand;
	long size = strtol(text, &operand, 10), bytes = size < 0 && size >= -8 ? -size : size;
	bool is_integer = *operand == '@' && (bytes == 1 || bytes == 2 || bytes == 4 || bytes == 8);

	*piece = is_integer ? arch.operand_piece(operand + 1) : (struct piece){ .home = PIECE_OUT_OF_REACH };
	piece->size = is_integer ? (size_t)bytes : sizeof(uint64_t);
	return !is_integer || size == 8 ? &type_register : type_integer(bytes, size < 0);
}

static void add_site(struct matches *matches, const struct user_object *object, const struct usdt_note *note)
{
	struct arena *arena = &matches->arena;
	struct match *match =
		match_add(matches, PROBE_USER_FUNCTION, arena_printf(arena, "%s:%s", note->provider, note->name),
			  user_location(object->number, note->address));
	struct argument_plan plan = { .locations = arena_alloc(arena, USDT_ARGUMENTS_MAX * sizeof(*plan.locations)) };
	struct member *parameters = arena_alloc(arena, USDT_ARGUMENTS_MAX * sizeof(*parameters));
	const uint8_t *code = note->address >> OBJECT_SHIFT ? NULL : user_code(matches->host, match->probe.address, 1);
	cleanup_free char *arguments = xstrdup(note->arguments);
	struct instruction instruction;
	size_t count = 0;

	for (char *rest = arguments, *word; count < USDT_ARGUMENTS_MAX && (word = strsep(&rest, " ")) && *word;
	     count++) {
		struct piece *piece = arena_new(arena, struct piece);

		parameters[count].type = read_argument(word, piece);
		plan.locations[count] = (struct argument_location){ .words = 1, .pieces = { piece, 1 } };
	}
	/* A breakpoint in the middle of an instruction would break the program. */
	if (!code || !instruction_decode(code, 1, 0, &instruction) || !arch.is_filler(code, &instruction))
		match_refuse(matches, match, "its note does not point to a no-op");
	match->probe.module = basename(object->path);
	match->probe.mechanism = uprobe_multi_works() ? VIA_UPROBE_MULTI : VIA_UPROBE;
	match->is_hit = match->is_pathless = true;
	match->semaphore = note->semaphore;
	match->prototype = type_function(arena, &type_void, (struct members){ parameters, count }, false);
	layout_planned(matches, match, &plan);
}

struct error *match_usdt_probes(struct matches *matches, const char *word, struct table *seen)
{
	const char *colon = strrchr(word, ':');
	const char *pattern = colon ? memrchr(word, ':', colon - word) : NULL;
	cleanup_free char *path = pattern ? xstrndup(word, pattern++ - word) : NULL;
	cleanup_vec usdt_note_vec notes = { 0 };
	const struct user_object *object;
	struct nearest nearest = { .wanted = pattern };
	bool has_match = false;
	struct error *error;

	if (!path || !*path)
		return error_fix(
			error_usage("--usdt '%s' is not of the form PATH:PROVIDER:NAME", word),
			"write it as in --usdt python3:python:gc__start; list --usdt 'PATH:*:*' shows them all");
	error = user_object_open(matches->host, path, matches->request.viewpoint, &object);
	if (error)
		return error;
	elf_usdt_notes(user_object_image(matches->host, object), &notes);
	vec_each (note, &notes) {
		const char *name = arena_printf(&matches->arena, "%s:%s", note->provider, note->name);
		uint64_t location = user_location(object->number, note->address);

		nearest_offer(&nearest, name);
		if (!glob_match(pattern, name))
			continue;
		has_match = true;
		if (!table_get(seen, location) && !glob_match_any(&matches->request.words->excluded, name) &&
		    !glob_match_any(&matches->request.words->excluded, note->name))
			add_site(matches, object, note);
		table_put(seen, location, matches);
	}
	if (!notes.count)
		return error_fix(error_new("%s has no USDT probes", object->path), "trace its functions with -u");
	return has_match ? NULL
			 : error_suggest(error_new("no USDT probe of %s matches '%s'", object->path, pattern), &nearest,
					 "list --usdt 'PATH:*:*' shows them all");
}
