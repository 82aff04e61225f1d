#include "host/facts.h"

#include "arch/arch.h"
#include "base/search.h"
#include "base/text.h"
#include "host/bpf/programs.h"
#include "host/kernel/hidden_edges.h"
#include "host/kernel/lines.h"
#include "host/kernel/symbols.h"
#include "host/kernel/sysctls.h"
#include "host/kernel/types.h"
#include "host/net/namespaces.h"
#include "host/user/imports.h"

#define NEIGHBOURS 48

struct module_edges {
	const char *module; /* NULL for vmlinux */
	hidden_edge_vec edges;
};

struct facts {
	struct arena arena;
	vec(const struct type *) aggregates; /* by number */
	struct table numbers;		     /* one more than each */
	sysctl_vec sysctls;
	bool has_listed_sysctls;
	vec(struct module_edges) modules;
};

static uint32_t number_of(void *context, const struct type *aggregate)
{
	struct facts *facts = context;
	/* Typedefs and qualifiers make copies of one struct. */
	const uint64_t identity[] = { (uintptr_t)(aggregate->origin ?: aggregate), aggregate->origin_id };
	uint64_t key = hash_bytes(identity, sizeof(identity));

	if (!table_get(&facts->numbers, key)) {
		vec_push(&facts->aggregates, aggregate);
		table_put(&facts->numbers, key, (void *)facts->aggregates.count);
	}
	return (uintptr_t)table_get(&facts->numbers, key) - 1;
}

static void add_entry(fact_entry_vec *entries, const char *name, const struct type *type, int64_t offset)
{
	vec_push(entries, { name, type, offset, .holder = CPU_NO_REGISTER });
}

static const struct type *pointer_to(struct host *host, const char *name)
{
	return type_pointer_to(&host->facts->arena, kernel_type(host, name) ?: &type_void);
}

/* "const struct timespec *timeout" */
static struct member parse_parameter(struct host *host, const char *declaration)
{
	const char *start = declaration + (starts_with(declaration, "const ") ? strlen("const ") : 0);
	const char *star = strchr(start, '*'), *name = (strrchr(start, '*') ?: strrchr(start, ' ')) + 1;
	cleanup_free char *base = xstrndup(start, (star ?: name) - 1 - start);

	if (!star)
		return (struct member){ name, .type = kernel_type(host, base) ?: &type_register };
	return (struct member){ name, .type = pointer_to(host, star + 1 == name ? base : "void") };
}

/* The function of a system call gets the saved registers. Its prototype is given as that of the call. */
static const struct type *syscall_prototype(struct host *host, const char *function)
{
	struct arena *arena = &host->facts->arena;
	cleanup_vec string_vec declarations = { 0 };
	struct member *parameters;

	for (const struct syscall *call = arch.syscalls.table; call < arch.syscalls.table + *arch.syscalls.count;
	     call++)
		if (call->parameters && !declarations.count && text_equal(call->function ?: call->name, function))
			split_list(call->parameters, arena, &declarations);
	parameters = arena_alloc(arena, declarations.count * sizeof(*parameters));
	for (size_t i = 0; i < declarations.count; i++)
		parameters[i] = parse_parameter(host, declarations.items[i]);
	return type_function(arena, type_integer(sizeof(long), true),
			     (struct members){ parameters, declarations.count }, false);
}

static bool has_namesake(struct host *host, const struct symbol *function)
{
	struct symbol_list all = { 0 };

	error_free(kernel_functions(host, &all));
	for (const struct symbol *other = all.items; other && other < all.items + all.count; other++)
		if (other->start != function->start && text_equal(other->name, function->name) &&
		    text_equal(other->module, function->module))
			return true;
	return false;
}

static const struct type *kernel_prototype(struct host *host, const struct symbol *function)
{
	const char *syscall_prefix = arch.syscalls.by_abi[ABI_64].prefix;
	cleanup_free char *name = xstrndup(function->name, strcspn(function->name, "."));
	struct type_library *library = NULL;
	const struct type *prototype, *result;
	unsigned int count = 0;
	uint32_t id;

	if (starts_with(name, syscall_prefix))
		return syscall_prototype(host, name + strlen(syscall_prefix));
	error_free(kernel_types(host, function->module, &library));
	id = library ? type_library_function(library, name, &count) : 0;
	if (count != 1 || has_namesake(host, function))
		return NULL;
	prototype = type_library_get(library, id);
	/* A descriptor's look-up gives its file, with flags in the lowest bits. */
	result = glob_match("*fdget*", name) ? pointer_to(host, "struct file") : prototype->target;
	/* A compiler's clone returns what its original does, but may take other arguments. */
	if (!text_equal(name, function->name))
		return type_function(&host->facts->arena, result, (struct members){ 0 }, true);
	return type_function(&host->facts->arena, result, type_members(prototype), prototype->is_variadic);
}

/* A reader takes the parameters to be where the ABI has them. DWARF's locals still name those of other functions. */
static const struct type *user_prototype(struct host *host, const struct symbol *function)
{
	const struct signature signature = user_signature(host, function);
	bool obeys_abi =
		signature.convention == CONVENTION_C && !strchr(function->name, '.') && !signature.returns_by_reference;
	bool may_drop = signature.is_from_llvm && user_function_traits(host, function) & TRAIT_LOCAL;

	for (size_t i = 0; obeys_abi && i < signature.prototype->members.count; i++) {
		const struct described_parameter *parameter = &signature.parameters[i];
		const struct pieces *first = &parameter->whereabouts[0].pieces;

		obeys_abi = !parameter->is_by_reference &&
			    (!may_drop || (first->count && first->items[0].home != PIECE_CONSTANT));
	}
	if (obeys_abi || !signature.prototype)
		return signature.prototype;
	return type_function(&host->facts->arena, signature.prototype->target, (struct members){ 0 }, true);
}

static void find_prototype(struct host *host, uint64_t start, fact_entry_vec *entries)
{
	const struct symbol *function = (location_object(start) ? user_symbol_at : kernel_symbol_at)(host, start);
	const struct type *prototype = NULL;

	if (function && function->kind == SYMBOL_KERNEL)
		prototype = kernel_prototype(host, function);
	else if (function && function->kind == SYMBOL_USER)
		prototype = user_prototype(host, function);
	else if (function && function->kind == SYMBOL_BPF)
		prototype = program_real_prototype(host, program_function_at(host, start), &host->facts->arena);
	if (prototype)
		add_entry(entries, function->name, prototype, 0);
}

static const struct type *aggregate_numbered(const struct facts *facts, uint64_t number)
{
	return number < facts->aggregates.count ? facts->aggregates.items[number] : &type_void;
}

static void find_members(struct host *host, uint64_t number, fact_entry_vec *entries)
{
	struct members members = type_members(aggregate_numbered(host->facts, number));

	for (size_t i = 0; i < members.count; i++) {
		add_entry(entries, members.items[i].name, members.items[i].type, members.items[i].bit_offset);
		vec_last(entries)->width = members.items[i].bit_size;
	}
}

static void find_variable(struct host *host, uint64_t address, fact_entry_vec *entries)
{
	uint64_t offset;
	const char *name = kernel_variable_at(host, address, &offset);

	if (!name)
		return;
	/* Some kernels keep it as the first member of pcpu_hot. Both have second names that begin with const_. */
	if (!offset && (ends_with(name, "current_task") || ends_with(name, "pcpu_hot")))
		add_entry(entries, "current", pointer_to(host, "struct task_struct"), 0);
	else
		add_entry(entries, name, NULL, (int64_t)offset);
}

static void find_setting(struct host *host, uint64_t address, fact_entry_vec *entries)
{
	struct facts *facts = host->facts;

	if (!facts->has_listed_sysctls)
		sysctls_list(host, &facts->arena, &facts->sysctls);
	facts->has_listed_sysctls = true;
	vec_each (sysctl, &facts->sysctls)
		if (address - sysctl->address < sysctl->size && !entries->count)
			add_entry(entries, sysctl->name, NULL, 0);
}

/* Every namespace keeps a setting in the same member as the first does. */
static void find_member_setting(struct host *host, uint64_t key, fact_entry_vec *entries)
{
	uint64_t first = first_namespace(host, aggregate_numbered(host->facts, key >> 32)->tag);

	if (first && (uint32_t)key)
		find_setting(host, first + (uint32_t)key, entries);
}

static void find_locals(struct host *host, uint64_t location, fact_entry_vec *entries)
{
	cleanup_vec local_variable_vec locals = { 0 };

	(location_object(location) ? user_locals_at : kernel_locals_at)(host, location, &locals);
	vec_each (local, &locals)
		vec_push(entries, { local->name, local->type, local->frame_offset, .holder = local->holder });
}

static void add_struct(fact_entry_vec *entries, const struct type *pointer)
{
	const struct type *type = pointer->kind == TYPE_POINTER ? type_complete(pointer->target) : pointer;

	if (type->kind != TYPE_STRUCT || !type->tag || !type->size)
		return;
	vec_each (entry, entries)
		if (text_equal(entry->name, type->tag))
			return;
	add_entry(entries, type->tag, type, 0);
}

/* Code calls its own part of a socket, an inode, a superblock or a cgroup after itself, and seldom passes that on. */
static void add_namesake_structs(struct type_library *library, const struct symbol *function, fact_entry_vec *entries)
{
	static const char *const endings[] = { "_sock", "_inode", "_inode_info", "_sb_info", "_cgroup" };
	const char *name = function->name + strspn(function->name, "_");

	for (size_t i = 0; library && i < COUNT_OF(endings); i++) {
		cleanup_free char *spelt = xasprintf("struct %.*s%s", (int)strcspn(name, "_"), name, endings[i]);

		add_struct(entries, type_library_find(library, spelt) ?: &type_void);
	}
}

/* Functions that lie together mostly come from one source file. */
static void find_nearby_structs(struct host *host, uint64_t start, fact_entry_vec *entries)
{
	const struct symbol *function = location_object(start) ? NULL : kernel_symbol_at(host, start);
	struct type_library *library = NULL;
	struct symbol_list all = { 0 };
	size_t at;

	if (!function || function->kind != SYMBOL_KERNEL)
		return;
	error_free(kernel_types(host, function->module, &library) ?: kernel_functions(host, &all));
	at = count_leading(i, all.count, all.items[i].start < start);
	for (size_t i = at - MIN(at, NEIGHBOURS); i < MIN(all.count, at + NEIGHBOURS); i++) {
		cleanup_free char *name = xstrndup(all.items[i].name, strcspn(all.items[i].name, "."));
		uint32_t id = text_equal(all.items[i].module, function->module)
				      ? type_library_function(library, name, NULL)
				      : 0;
		const struct type *prototype = id ? type_library_get(library, id) : NULL;

		if (!prototype || prototype->kind != TYPE_FUNCTION)
			continue;
		add_struct(entries, prototype->target);
		for (size_t parameter = 0; parameter < prototype->members.count; parameter++)
			add_struct(entries, prototype->members.items[parameter].type);
	}
	add_namesake_structs(library, function, entries);
}

static void find_namespace(struct host *host, uint64_t inode, fact_entry_vec *entries)
{
	cleanup_free char *name = namespace_name(inode);

	if (name)
		add_entry(entries, arena_strdup(&host->facts->arena, name), NULL, 0);
}

static void find_interfaces(struct host *host, uint64_t key, fact_entry_vec *entries)
{
	cleanup_vec string_vec names = { 0 };

	(void)key;
	namespaces_list_interfaces(&host->facts->arena, &names);
	vec_each (name, &names)
		add_entry(entries, *name, NULL, 0);
}

static void find_stub_target(struct host *host, uint64_t start, fact_entry_vec *entries)
{
	const struct symbol *stub = location_object(start) ? user_symbol_at(host, start) : NULL;
	const struct symbol *target = stub ? user_stub_target(host, stub) : NULL;

	if (target)
		add_entry(entries, target->name, NULL, (int64_t)target->start);
}

static const hidden_edge_vec *edges_of(struct host *host, const char *module)
{
	struct module_edges *added;

	vec_each (known, &host->facts->modules)
		if (text_equal(known->module, module))
			return &known->edges;
	added = vec_push(&host->facts->modules, { .module = arena_strdup(&host->facts->arena, module) });
	error_free(kernel_hidden_edges(host, module, &added->edges));
	return &added->edges;
}

static void find_jump_label(struct host *host, uint64_t address, fact_entry_vec *entries)
{
	const struct symbol *function = location_object(address) ? NULL : kernel_symbol_at(host, address);
	struct edge_span span = { 0 };

	if (function && function->kind == SYMBOL_KERNEL)
		span = hidden_edges_from(edges_of(host, function->module), function);
	for (const struct hidden_edge *edge = span.begin; edge != span.end; edge++)
		if (edge->from == address && !edge->on_fault)
			add_entry(entries, "", NULL, (int64_t)edge->to);
}

struct error *facts_answer(struct host *host, const struct record_sink *sink, enum fact_kind kind, uint64_t key)
{
	static void (*const finders[FACT_KIND_COUNT])(struct host *host, uint64_t key, fact_entry_vec *entries) = {
		[FACT_PROTOTYPE] = find_prototype,
		[FACT_MEMBERS] = find_members,
		[FACT_VARIABLE] = find_variable,
		[FACT_SETTING] = find_setting,
		[FACT_MEMBER_SETTING] = find_member_setting,
		[FACT_LOCALS] = find_locals,
		[FACT_NEARBY_STRUCTS] = find_nearby_structs,
		[FACT_NAMESPACE] = find_namespace,
		[FACT_INTERFACES] = find_interfaces,
		[FACT_STUB_TARGET] = find_stub_target,
		[FACT_JUMP_LABEL] = find_jump_label,
	};
	cleanup_vec fact_entry_vec entries = { 0 };

	if (!host->facts)
		host->facts = xcalloc(1, sizeof(*host->facts));
	if (finders[kind])
		finders[kind](host, key, &entries);
	if (!entries.count)
		return NULL;
	return encode_fact(sink, &(struct fact){ kind, key, entries.items, entries.count },
			   &(struct type_numbering){ number_of, host->facts });
}

void facts_close(struct facts *facts)
{
	if (!facts)
		return;
	vec_free(&facts->aggregates);
	vec_free(&facts->sysctls);
	vec_each (module, &facts->modules)
		vec_free(&module->edges);
	vec_free(&facts->modules);
	table_free(&facts->numbers);
	arena_free(&facts->arena);
	free(facts);
}
