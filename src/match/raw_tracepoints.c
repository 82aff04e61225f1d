/* --raw-tracepoint: tracepoints with the arguments that the kernel passes to them. */
#include "base/text.h"
#include "host/kernel/memory.h"
#include "host/kernel/symbols.h"
#include "host/kernel/types.h"
#include "match/layout.h"
#include "match/matchers.h"
#include "match/tracepoints.h"

static const struct type *prototype_of(struct type_library *library, const char *prefix, const char *name)
{
	cleanup_free char *function = xasprintf("%s%s", prefix, name);
	uint32_t id = type_library_function(library, function, NULL);

	return id ? type_library_get(library, id) : NULL;
}

/* Events of one class share a handler, which is the second word of each one's struct bpf_raw_event_map. */
static const struct type *prototype_of_class(struct host *host, struct type_library *library, const struct probe *probe)
{
	cleanup_free char *map_name = xasprintf("__bpf_trace_tp_map_%s", probe->name);
	uint64_t address = kernel_symbol_address(host, probe->module, map_name), map[2];
	const struct symbol *handler;
	bool readable = false;

	if (address)
		error_free(kernel_read_many(host, &address, 1, sizeof(map), (uint8_t *)map, &readable));
	handler = readable ? kernel_symbol_at(host, map[1]) : NULL;
	return handler ? prototype_of(library, "", handler->name) : NULL;
}

/* Which of these functions BTF keeps differs between kernels. The typedef is always there, but names nothing. */
static const struct type *find_prototype(struct host *host, struct type_library *library, const struct probe *probe)
{
	cleanup_free char *typedef_name = xasprintf("btf_trace_%s", probe->name);
	const struct type *type = prototype_of(library, "__probestub_", probe->name)
					  ?: prototype_of(library, ITERATOR_PREFIX, probe->name)
					  ?: prototype_of(library, "__bpf_trace_", probe->name)
					  ?: prototype_of_class(host, library, probe);

	if (type)
		return type;
	type = type_library_find(library, typedef_name);
	return type && type->kind == TYPE_POINTER ? type->target : NULL;
}

static void lay_out(struct matches *matches, struct match *match)
{
	struct type_library *library = NULL;
	struct error *error = kernel_types(matches->host, match->probe.module, &library);
	const struct type *prototype = error ? NULL : find_prototype(matches->host, library, &match->probe);
	struct members parameters = prototype ? type_members(prototype) : (struct members){ 0 };

	if (!parameters.count) {
		match_refuse(matches, match, "%s; try -t",
			     error ? error_to_text(error, &matches->arena) : "BTF has no prototype for it");
		return;
	}
	/* The first is the handler's own data. */
	parameters = (struct members){ parameters.items + 1, parameters.count - 1 };
	match->prototype = type_function(&matches->arena, &type_void, parameters, false);
	for (size_t i = 0; i < parameters.count && parameters.items[i].type->size <= sizeof(uint64_t); i++) {
		layout_parameter(matches, match, parameters, i, match->probe.payload_size);
		match->probe.payload_size += sizeof(uint64_t);
	}
	layout_strings(matches, match);
}

struct error *match_raw_tracepoints(struct matches *matches, const char *word, struct table *seen)
{
	struct symbol_list functions = { 0 };
	struct error *error = kernel_function_names(matches->host, &functions);
	struct nearest nearest = { 0 };
	const char *category;
	size_t count = 0;

	if (error)
		return error;
	tracepoint_split_word(&matches->arena, word, &category, &nearest.wanted);
	if (strcmp(category, "*") != 0 && has_wildcard(nearest.wanted))
		return error_fix(error_usage("raw tracepoints have no categories, so '%s' selects none", word),
				 "match on the name alone, or use -t");
	for (const struct symbol *symbol = functions.items; symbol < functions.items + functions.count; symbol++) {
		const char *name = tracepoint_of_iterator(symbol->name);

		if (!name)
			continue;
		if (!glob_match(nearest.wanted, name)) {
			if (!count)
				nearest_offer(&nearest, name);
			continue;
		}
		count++;
		if (table_get(seen, hash_string(name)) || glob_match_any(&matches->request.words->excluded, name))
			continue;
		table_put(seen, hash_string(name), (void *)symbol);
		lay_out(matches, tracepoint_add(matches, VIA_RAW_TRACEPOINT, name, name, symbol->module));
	}
	if (count)
		return NULL;
	error = error_new("no raw tracepoint matches '%s'", word);
	if (starts_with(nearest.wanted, "sys_enter_") || starts_with(nearest.wanted, "sys_exit_"))
		return error_fix(error, "single system calls have none: use -s, or -t");
	return error_suggest(error, &nearest, "see lbrtrace list --raw-tracepoint '*'");
}
