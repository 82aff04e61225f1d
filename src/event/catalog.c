#include "event/catalog.h"

#include <string.h>

#include "base/search.h"
#include "base/table.h"

#define REMEMBERED_BYTES_MAX (4 << 20)

struct known_symbol {
	struct symbol symbol;
	const struct build *build;
	const uint8_t *code;
	const char *refusal;
	bool code_asked, refusal_asked;
};

struct known_place {
	struct place place;
	bool symbol_asked, line_asked;
};

struct catalog {
	struct arena arena;
	struct catalog_provider provider;
	struct session session;
	bool omits_source_text, completes_lines;
	struct table builds, owners_with_lines, owners_with_text; /* by owner_key() */
	struct table probes, places, strings;
	vec(struct known_symbol *) symbols; /* by start */
	vec(struct graph *) graphs;
	struct glossary glossary;
	struct {
		struct arena arena;
		struct table by_key;
		size_t bytes;
	} remembered;
};

static void ask(const struct catalog *catalog, enum catalog_need need, uint64_t address)
{
	if (catalog->provider.provide)
		catalog->provider.provide(catalog->provider.context, need, address);
}

static void ask_for_fact(void *catalog, enum fact_kind kind, uint64_t key)
{
	ask(catalog, NEED_FACT + kind, key);
}

struct catalog *catalog_new(void)
{
	struct catalog *catalog = xcalloc(1, sizeof(*catalog));

	catalog->glossary = (struct glossary){ &catalog->arena, ask_for_fact, .context = catalog };
	return catalog;
}

static void forget(struct catalog *catalog)
{
	table_free(&catalog->remembered.by_key);
	arena_free(&catalog->remembered.arena);
	catalog->remembered.bytes = 0;
}

void catalog_remember(struct catalog *catalog, uint64_t key, const void *bytes, size_t size)
{
	if (catalog->remembered.bytes > REMEMBERED_BYTES_MAX)
		forget(catalog);
	catalog->remembered.bytes += size;
	table_put(&catalog->remembered.by_key, key, arena_memdup(&catalog->remembered.arena, bytes, size));
}

const void *catalog_recall(const struct catalog *catalog, uint64_t key)
{
	return table_get(&catalog->remembered.by_key, key);
}

void catalog_free(struct catalog *catalog)
{
	if (!catalog)
		return;
	forget(catalog);
	glossary_free(&catalog->glossary);
	table_free(&catalog->builds);
	table_free(&catalog->owners_with_lines);
	table_free(&catalog->owners_with_text);
	table_free(&catalog->probes);
	table_free(&catalog->places);
	table_free(&catalog->strings);
	vec_free(&catalog->symbols);
	vec_free(&catalog->graphs);
	arena_free(&catalog->arena);
	free(catalog);
}

void catalog_set_provider(struct catalog *catalog, struct catalog_provider provider)
{
	catalog->provider = provider;
}

struct arena *catalog_arena(struct catalog *catalog)
{
	return &catalog->arena;
}

struct glossary *catalog_glossary(struct catalog *catalog)
{
	return &catalog->glossary;
}

/* File and function names repeat for nearly every address. */
static const char *intern(struct catalog *catalog, const char *text)
{
	char *copy;

	if (!text)
		return NULL;
	copy = table_get(&catalog->strings, hash_string(text));
	if (!copy || strcmp(copy, text) != 0) {
		copy = arena_strdup(&catalog->arena, text);
		table_put(&catalog->strings, hash_string(text), copy);
	}
	return copy;
}

/* How many symbols start at or before `address`. */
static size_t symbols_up_to(const struct catalog *catalog, uint64_t address)
{
	return count_leading(i, catalog->symbols.count, catalog->symbols.items[i]->symbol.start <= address);
}

static struct known_symbol *find_symbol(const struct catalog *catalog, uint64_t address)
{
	size_t before = symbols_up_to(catalog, address);
	struct known_symbol *known = before ? catalog->symbols.items[before - 1] : NULL;

	return known && address - known->symbol.start < known->symbol.size ? known : NULL;
}

static struct known_place *place_for(struct catalog *catalog, uint64_t address)
{
	struct known_place *known = table_get(&catalog->places, address);

	if (!known) {
		known = arena_new(&catalog->arena, struct known_place);
		known->place.address = address;
		table_put(&catalog->places, address, known);
	}
	return known;
}

void catalog_omit_source_text(struct catalog *catalog)
{
	catalog->omits_source_text = true;
}

void catalog_complete_lines(struct catalog *catalog)
{
	catalog->completes_lines = true;
}

static bool has_all_text(const struct source_line *line)
{
	for (size_t i = 0; i < line->inlined_count; i++)
		if (!line->inlined[i].text)
			return false;
	return line->text;
}

void catalog_ask_again(struct catalog *catalog)
{
	table_each (slot, &catalog->places) {
		struct known_place *known = slot->value;

		known->symbol_asked = false;
		known->line_asked = has_all_text(&known->place.source);
	}
	forget(catalog);
}

/* Tells apart vmlinux, each module and each user object. */
static uint64_t owner_key(uint32_t object, const char *module)
{
	if (object || !module)
		return object;
	return hash_string(module) | UINT64_C(1) << 63;
}

static uint64_t owner_key_of(const struct symbol *symbol)
{
	return owner_key(location_object(symbol->start), symbol->module);
}

bool catalog_add_build(struct catalog *catalog, const struct build *build)
{
	if (build_is_vmlinux(build) && catalog_kernel_build(catalog))
		return false;
	table_put(&catalog->builds, owner_key(build->object, build->name),
		  arena_memdup(&catalog->arena, build, sizeof(*build)));
	return true;
}

const struct build *catalog_kernel_build(const struct catalog *catalog)
{
	return table_get(&catalog->builds, owner_key(0, NULL));
}

const struct build *catalog_build(const struct catalog *catalog, uint64_t location)
{
	const struct known_symbol *known;

	if (location_object(location))
		return table_get(&catalog->builds, owner_key(location_object(location), NULL));
	known = find_symbol(catalog, location);
	return known ? known->build : NULL;
}

bool catalog_has_lines_beside(const struct catalog *catalog, const struct symbol *symbol, bool with_text)
{
	return table_get(with_text ? &catalog->owners_with_text : &catalog->owners_with_lines, owner_key_of(symbol));
}

void catalog_add_session(struct catalog *catalog, const struct session *session)
{
	catalog->session = *session;
}

void catalog_add_symbol(struct catalog *catalog, const struct symbol *symbol)
{
	size_t at = symbols_up_to(catalog, symbol->start);
	struct known_symbol *known, **items;

	if (at && catalog->symbols.items[at - 1]->symbol.start == symbol->start)
		return;
	known = arena_new(&catalog->arena, struct known_symbol);
	known->symbol = *symbol;
	known->symbol.name = intern(catalog, symbol->name);
	known->symbol.module = intern(catalog, symbol->module);
	/* A module of this name may be loaded again later, as another build or at another address. */
	if (symbol->kind == SYMBOL_KERNEL)
		known->build = table_get(&catalog->builds, owner_key_of(symbol));
	vec_push(&catalog->symbols, known);
	items = catalog->symbols.items;
	memmove(&items[at + 1], &items[at], (catalog->symbols.count - 1 - at) * sizeof(struct known_symbol *));
	items[at] = known;
}

static void keep_ifs(struct catalog *catalog, struct source_line *line)
{
	struct passed_if *ifs = arena_alloc(&catalog->arena, line->if_count * sizeof(*ifs));

	for (size_t i = 0; i < line->if_count; i++) {
		ifs[i] = line->ifs[i];
		ifs[i].file = intern(catalog, ifs[i].file);
		ifs[i].text = intern(catalog, ifs[i].text);
		ifs[i].body = intern(catalog, ifs[i].body);
	}
	line->ifs = ifs;
}

void catalog_add_line(struct catalog *catalog, uint64_t address, const struct source_line *line)
{
	const struct known_symbol *owner = find_symbol(catalog, address);
	bool with_text = !catalog->omits_source_text || catalog->session.asked_why ||
			 (owner && owner->symbol.kind == SYMBOL_BPF);
	struct known_place *known = place_for(catalog, address);
	struct inline_frame *inlined = arena_alloc(&catalog->arena, line->inlined_count * sizeof(*inlined));

	for (size_t i = 0; i < line->inlined_count; i++) {
		inlined[i].function = intern(catalog, line->inlined[i].function);
		inlined[i].file = intern(catalog, line->inlined[i].file);
		inlined[i].text = with_text ? intern(catalog, line->inlined[i].text) : NULL;
		inlined[i].line = line->inlined[i].line;
	}
	if (owner && owner->symbol.kind != SYMBOL_BPF) {
		table_put(&catalog->owners_with_lines, owner_key_of(&owner->symbol), catalog);
		if (line->text)
			table_put(&catalog->owners_with_text, owner_key_of(&owner->symbol), catalog);
	}
	known->line_asked |= line->text || !with_text || !catalog->completes_lines;
	known->place.source = *line;
	known->place.source.function = intern(catalog, line->function);
	known->place.source.file = intern(catalog, line->file);
	known->place.source.text = with_text ? intern(catalog, line->text) : NULL;
	known->place.source.inlined = inlined;
	known->place.source.if_count = with_text ? line->if_count : 0;
	keep_ifs(catalog, &known->place.source);
}

void catalog_add_code(struct catalog *catalog, uint64_t start, const void *bytes, size_t size)
{
	struct known_symbol *known = find_symbol(catalog, start);

	if (known && known->symbol.start == start && known->symbol.size == size && !known->code)
		known->code = arena_memdup(&catalog->arena, bytes, size);
}

void catalog_add_refusal(struct catalog *catalog, uint64_t start, const char *reason)
{
	struct known_symbol *known = find_symbol(catalog, start);

	if (known)
		known->refusal = intern(catalog, reason);
}

void catalog_add_probe(struct catalog *catalog, const struct probe *probe)
{
	table_put(&catalog->probes, probe->id, (void *)probe);
}

bool catalog_add_graph(struct catalog *catalog, struct graph *graph)
{
	const struct graph *last = catalog->graphs.count ? *vec_last(&catalog->graphs) : NULL;

	if (last && graph->first_site <= (uint64_t)last->first_site + last->count)
		return false;
	vec_push(&catalog->graphs, graph);
	return true;
}

void catalog_withdraw_graphs(struct catalog *catalog, uint32_t first_site, uint32_t end_site)
{
	size_t at = count_leading(i, catalog->graphs.count, catalog->graphs.items[i]->first_site < first_site);

	for (; at < catalog->graphs.count && catalog->graphs.items[at]->first_site < end_site; at++) {
		/* A sound stream withdraws each once, and a damaged one must not cost a pass over all each time. */
		if (catalog->graphs.items[at]->is_withdrawn)
			return;
		catalog->graphs.items[at]->is_withdrawn = true;
	}
}

const struct graph *catalog_graph(const struct catalog *catalog, uint32_t site)
{
	size_t before = count_leading(i, catalog->graphs.count, catalog->graphs.items[i]->first_site <= site);
	const struct graph *graph = before ? catalog->graphs.items[before - 1] : NULL;

	return graph && site - graph->first_site <= graph->count ? graph : NULL;
}

const struct graph *catalog_graph_by_index(const struct catalog *catalog, size_t index)
{
	return index < catalog->graphs.count ? catalog->graphs.items[index] : NULL;
}

const struct symbol *catalog_symbol_by_index(const struct catalog *catalog, size_t index)
{
	return index < catalog->symbols.count ? &catalog->symbols.items[index]->symbol : NULL;
}

const struct session *catalog_session(const struct catalog *catalog)
{
	return &catalog->session;
}

const struct probe *catalog_probe(const struct catalog *catalog, uint32_t id)
{
	return table_get(&catalog->probes, id);
}

static void resolve_symbol(struct catalog *catalog, struct known_place *known)
{
	const struct known_symbol *found;

	if (known->place.symbol)
		return;
	found = find_symbol(catalog, known->place.address);
	if (!found && !known->symbol_asked) {
		known->symbol_asked = true;
		ask(catalog, NEED_SYMBOL, known->place.address);
		found = find_symbol(catalog, known->place.address);
	}
	known->place.symbol = found ? &found->symbol : NULL;
}

const struct symbol *catalog_symbol(struct catalog *catalog, uint64_t address)
{
	struct known_place *known = place_for(catalog, address);

	resolve_symbol(catalog, known);
	return known->place.symbol;
}

const struct place *catalog_place(struct catalog *catalog, uint64_t address)
{
	struct known_place *known = place_for(catalog, address);

	resolve_symbol(catalog, known);
	if (!known->line_asked && known->place.symbol) {
		known->line_asked = true;
		ask(catalog, NEED_LINE, address);
	}
	return &known->place;
}

const uint8_t *catalog_code(struct catalog *catalog, const struct symbol *symbol)
{
	struct known_symbol *known = find_symbol(catalog, symbol->start);

	if (!known || &known->symbol != symbol)
		return NULL;
	if (!known->code && !known->code_asked) {
		known->code_asked = true;
		ask(catalog, NEED_CODE, symbol->start);
	}
	return known->code;
}

const char *catalog_refusal(struct catalog *catalog, const struct symbol *function)
{
	struct known_symbol *known = find_symbol(catalog, function->start);

	if (known && !known->refusal_asked) {
		known->refusal_asked = true;
		ask(catalog, NEED_REFUSAL, function->start);
	}
	return known ? known->refusal : NULL;
}

bool catalog_has_graph_of(const struct catalog *catalog, uint64_t function)
{
	vec_each (graph, &catalog->graphs)
		if ((*graph)->start == function && !(*graph)->is_withdrawn && (*graph)->placement == PLACED_PROBES)
			return true;
	return false;
}
