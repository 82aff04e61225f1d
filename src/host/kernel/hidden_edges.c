#include "host/kernel/hidden_edges.h"

#include <string.h>

#include "base/search.h"
#include "host/kernel/memory.h"
#include "host/kernel/symbols.h"
#include "host/kernel/types.h"

#define ENTRIES_MAX (1 << 20)

/* An entry of either table starts with the two addresses, each relative to its own place. */
struct table_kind {
	const char *entry_type;
	const char *start_symbol, *end_symbol;	 /* in vmlinux */
	const char *start_member, *count_member; /* in struct module */
	bool on_fault;
};

static const struct table_kind kinds[] = {
	{ "struct jump_entry", "__start___jump_table", "__stop___jump_table", "jump_entries", "num_jump_entries",
	  false },
	{ "struct exception_table_entry", "__start___ex_table", "__stop___ex_table", "extable", "num_exentries", true },
};

static struct error *read_module_member(struct host *host, struct type_library *library, const char *module,
					const char *name, uint64_t *value)
{
	const struct type *type = type_library_find(library, "struct module");
	uint64_t address = kernel_symbol_address(host, module, "__this_module");
	struct member member;

	*value = 0;
	if (!address || !type || !type_find_member(type, name, &member) || member.type->size > sizeof(*value))
		return error_new("cannot find %s of the module %s", name, module);
	return kernel_read(host, address + member.bit_offset / 8, value, member.type->size);
}

static struct error *read_table(struct host *host, const struct table_kind *kind, uint64_t start, uint64_t count,
				uint32_t entry_size, hidden_edge_vec *hidden_edges)
{
	cleanup_free uint8_t *entries = NULL;
	struct error *error;

	if (count > ENTRIES_MAX)
		return error_new("the table at %s is not as expected", kind->start_symbol);
	entries = xcalloc(count, entry_size);
	error = count ? kernel_read(host, start, entries, count * entry_size) : NULL;
	for (uint64_t offset = 0; !error && offset < count * entry_size; offset += entry_size) {
		int32_t distances[2];

		memcpy(distances, entries + offset, sizeof(distances));
		vec_push(hidden_edges,
			 { start + offset + distances[0], start + offset + 4 + distances[1], kind->on_fault });
	}
	return error;
}

static struct error *add_kind(struct host *host, struct type_library *library, const char *module,
			      const struct table_kind *kind, hidden_edge_vec *hidden_edges)
{
	const struct type *entry = type_library_find(library, kind->entry_type);
	uint64_t start = 0, count = 0;
	struct error *error = NULL;

	/* The kernel was built without jump labels. */
	if (!entry || entry->size < 2 * sizeof(int32_t))
		return NULL;
	if (module) {
		error = read_module_member(host, library, module, kind->start_member, &start)
				?: read_module_member(host, library, module, kind->count_member, &count);
	} else {
		start = kernel_symbol_address(host, NULL, kind->start_symbol);
		count = (kernel_symbol_address(host, NULL, kind->end_symbol) - start) / entry->size;
		if (!start)
			error = error_new("kallsyms lacks %s (CONFIG_KALLSYMS_ALL)", kind->start_symbol);
	}
	return error ?: read_table(host, kind, start, count, entry->size, hidden_edges);
}

static int compare_hidden_edges(const void *left, const void *right)
{
	const struct hidden_edge *a = left, *b = right;

	return a->from != b->from ? ORDER(a->from, b->from) : ORDER(a->on_fault, b->on_fault);
}

struct error *kernel_hidden_edges(struct host *host, const char *module, hidden_edge_vec *hidden_edges)
{
	struct type_library *library;
	struct error *error = kernel_types(host, NULL, &library);

	for (size_t i = 0; i < COUNT_OF(kinds) && !error; i++)
		error = add_kind(host, library, module, &kinds[i], hidden_edges);
	vec_sort(hidden_edges, compare_hidden_edges);
	return error;
}

struct edge_span hidden_edges_from(const hidden_edge_vec *hidden_edges, const struct symbol *symbol)
{
	const struct hidden_edge *all = hidden_edges->items;
	size_t first = count_leading(i, hidden_edges->count, all[i].from < symbol->start);
	size_t end = count_leading(i, hidden_edges->count, all[i].from < symbol->start + symbol->size);

	return first == end ? (struct edge_span){ 0 } : (struct edge_span){ all + first, all + end };
}
