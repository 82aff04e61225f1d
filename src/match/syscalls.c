
/* -s: system calls. */
#include "match/syscalls.h"
#include "abi/hook.h"
#include "base/text.h"
#include "host/kernel/symbols.h"
#include "host/kernel/types.h"
#include "match/layout.h"
#include "match/matchers.h"

#define UNNAMED_PREFIX "syscall_"
/* Up to here a wildcard gives each number a probe of its own, even one that has no name. */
#define UNNAMED_LISTED 512

struct matcher {
	struct matches *matches;
	struct table *seen; /* targets by number, and types by the hash of their name */
	const char *pattern;
};

static const struct type *type_named(const struct matcher *matcher, const char *name)
{
	const struct type *type = type_spelt(matcher->matches, NULL, name, matcher->seen);

	if (type)
		return type;
	return strchr(name, '*') ? type_pointer_to(&matcher->matches->arena, &type_void) : &type_register;
}

static struct members parse_parameters(const struct matcher *matcher, const char *declarations)
{
	struct arena *arena = &matcher->matches->arena;
	struct member *parameters = arena_alloc(arena, SYSCALL_PARAMETERS_MAX * sizeof(*parameters));
	cleanup_vec string_vec items = { 0 };

	split_list(declarations, arena, &items);
	for (size_t i = 0; i < items.count; i++) {
		const char *name = strchr(items.items[i], '\0');

		while (name[-1] != ' ' && name[-1] != '*')
			name--;
		parameters[i].name = name;
		parameters[i].type = type_named(
			matcher, arena_strndup(arena, items.items[i], name - items.items[i] - (name[-1] == ' ')));
	}
	return (struct members){ parameters, items.count };
}

static struct members raw_parameters(struct matches *matches, const struct type *type)
{
	struct member *parameters = arena_alloc(&matches->arena, (SYSCALL_PARAMETERS_MAX + 1) * sizeof(*parameters));

	for (size_t i = 0; i < SYSCALL_PARAMETERS_MAX; i++)
		parameters[i] = (struct member){ .name = arena_printf(&matches->arena, "arg%zu", i), .type = type };
	return (struct members){ parameters, SYSCALL_PARAMETERS_MAX };
}

static bool returns_address(const char *name)
{
	return !strcmp(name, "mmap") || !strcmp(name, "mremap") || !strcmp(name, "brk") || !strcmp(name, "shmat");
}

static void lay_out(struct matches *matches, struct match *match, struct members parameters,
		    const struct register_block *block)
{
	const struct type *result = type_integer(sizeof(long), true);
	struct probe *probe = &match->probe;

	probe->mechanism = VIA_SYSCALL;
	probe->payload_size = ARGUMENTS_OFFSET + block->end - block->first;
	match->block = (struct context_block){ block->first, block->end - block->first };
	match->prototype = type_function(&matches->arena, result, parameters, false);
	for (size_t i = 0; i < parameters.count; i++) {
		size_t saved = i < SYSCALL_PARAMETERS_MAX ? block->parameters[i] : block->number;

		layout_parameter(matches, match, parameters, i, ARGUMENTS_OFFSET + saved - block->first);
	}
	probe_add_field(&matches->arena, probe,
			(struct field){ .name = "retval",
					.type = result,
					.role = FIELD_RESULT,
					.format = returns_address(probe->name) ? FORMAT_HEX : FORMAT_BY_TYPE });
	layout_strings(matches, match);
}

/* People know system calls from other tools, by other names. */
static const char *plain_name(const char *word)
{
	const char *const prefixes[] = { arch.syscalls.by_abi[ABI_64].prefix,
					 "__do_sys_",
					 "__se_sys_",
					 "__NR_",
					 "SYS_",
					 "sys_enter_",
					 "sys_exit_",
					 "sys_" };

	if (starts_with(word, "syscalls:") || starts_with(word, "syscalls/"))
		word += strlen("syscalls:");
	for (size_t i = 0; i < COUNT_OF(prefixes); i++)
		if (starts_with(word, prefixes[i]))
			return word + strlen(prefixes[i]);
	return word;
}

/* -1 unless the word is syscall_N. */
static int number_in(const char *word)
{
	const char *digits = word + (starts_with(word, UNNAMED_PREFIX) ? strlen(UNNAMED_PREFIX) : strlen(word));
	unsigned long number = strtoul(digits, NULL, 10);

	return *digits && !digits[strspn(digits, "0123456789")] && number < SYSCALL_NUMBERS ? (int)number : -1;
}

static int number_for(const struct syscall *call, enum syscall_abi abi)
{
	const int numbers[ABI_COUNT] = {
		[ABI_64] = call->number, [ABI_32] = call->number32, [ABI_ILP32] = call->number_ilp32
	};

	return numbers[abi];
}

static bool is_named(const struct syscall *call, const char *pattern)
{
	return glob_match(pattern, call->name) || text_equal(pattern, call->function) ||
	       number_in(pattern) == call->number;
}

static bool is_excluded(const struct matches *matches, const struct syscall *call)
{
	vec_each (word, &matches->request.words->excluded)
		if (is_named(call, plain_name(*word)))
			return true;
	return false;
}

static void add_syscall(const struct matcher *matcher, const struct syscall *call)
{
	struct matches *matches = matcher->matches;
	struct match *match;

	if (table_get(matcher->seen, call->number) || is_excluded(matches, call))
		return;
	match = match_add(matches, PROBE_SYSCALL, call->name, 0);
	match->detail = call;
	match->is_implied = !call->parameters && has_wildcard(matcher->pattern);
	table_put(matcher->seen, call->number, match);
	lay_out(matches, match,
		call->parameters ? parse_parameters(matcher, call->parameters)
				 : raw_parameters(matches, &type_register),
		&arch.syscalls.block);
}

static const struct type *type_of_numbers(struct matches *matches, enum syscall_abi abi)
{
	const struct syscall_list *calls = matches->syscalls;
	struct enumerator *names;
	struct type *type;

	if (abi == ABI_64)
		return type_integer(4, true);
	names = arena_alloc(&matches->arena, calls->count * sizeof(*names));
	type = arena_new(&matches->arena, struct type);
	*type = (struct type){ .kind = TYPE_ENUM,
			       .name = arena_printf(&matches->arena, "enum %s", arch.syscalls.by_abi[abi].stand_in),
			       .size = 4,
			       .enumerators = names };
	for (const struct syscall *call = calls->items; call < calls->items + calls->count; call++)
		if (number_for(call, abi) >= 0)
			names[type->count++] =
				(struct enumerator){ call->name,
						     number_for(call, abi) + arch.syscalls.by_abi[abi].mark };
	return type;
}

/* One probe for the calls whose layout is not known, with raw arguments and the number. Its match has no detail. */
static void add_stand_in(const struct matcher *matcher, enum syscall_abi abi)
{
	const struct syscall_convention *convention = &arch.syscalls.by_abi[abi];
	struct matches *matches = matcher->matches;
	struct members parameters;
	struct match *match;

	if (table_get(matcher->seen, SYSCALL_NUMBERS + abi) ||
	    glob_match_any(&matches->request.words->excluded, convention->stand_in))
		return;
	match = match_add(matches, PROBE_SYSCALL, convention->stand_in, 0);
	match->is_implied = !text_equal(matcher->pattern, convention->stand_in);
	table_put(matcher->seen, SYSCALL_NUMBERS + abi, match);
	parameters = raw_parameters(matches, type_integer(convention->argument_size, false));
	((struct member *)parameters.items)[parameters.count++] =
		(struct member){ .name = "nr", .type = type_of_numbers(matches, abi) };
	lay_out(matches, match, parameters, &convention->block);
}

static enum syscall_abi abi_of_stand_in(const struct match *match)
{
	enum syscall_abi abi = ABI_64;

	while (abi + 1 < ABI_COUNT && !text_equal(arch.syscalls.by_abi[abi].stand_in, match->probe.name))
		abi++;
	return abi;
}

/* A program can call any number, and a kernel that cannot be asked may have calls that the table does not. */
static size_t add_unnamed(const struct matcher *matcher)
{
	const struct syscall_list *calls = matcher->matches->syscalls;
	struct arena *arena = &matcher->matches->arena;
	int asked = number_in(matcher->pattern);
	size_t known = 0, count = 0;

	for (int number = 0; number < MAX(UNNAMED_LISTED, asked + 1); number++) {
		struct syscall call = { .number = (int16_t)number, .number32 = -1, .number_ilp32 = -1 };

		if (known < calls->count && calls->items[known].number == number) {
			known++;
			continue;
		}
		call.name = arena_printf(arena, UNNAMED_PREFIX "%d", number);
		if (!is_named(&call, matcher->pattern))
			continue;
		add_syscall(matcher, arena_memdup(arena, &call, sizeof(call)));
		count++;
	}
	if (!glob_match(matcher->pattern, arch.syscalls.by_abi[ABI_64].stand_in))
		return count;
	add_stand_in(matcher, ABI_64);
	return count + 1;
}

static struct error *no_such_syscall(const struct matcher *matcher, const char *word)
{
	const struct syscall_list *calls = matcher->matches->syscalls;
	struct nearest nearest = { .wanted = matcher->pattern };
	const char *otherwise = "see lbrtrace list -s '*'";

	for (size_t i = 0; i < calls->count; i++)
		nearest_offer(&nearest, calls->items[i].name);
	if (calls->doubt)
		otherwise = arena_printf(&matcher->matches->arena, "%s, or give its number as " UNNAMED_PREFIX "N: %s",
					 otherwise, calls->doubt);
	return error_suggest(error_new("no system call matches '%s'", word), &nearest, otherwise);
}

struct error *match_syscalls(struct matches *matches, const char *word, struct table *seen)
{
	struct matcher matcher = { matches, seen, plain_name(word) };
	struct type_library *types;
	const char *pattern = matcher.pattern;
	struct error *error = kernel_types(matches->host, NULL, &types);
	size_t count = 0;

	if (error)
		return error;
	if (!matches->syscalls) {
		struct syscall_list calls = syscall_list_make(matches->host, &matches->arena);

		matches->syscalls = arena_memdup(&matches->arena, &calls, sizeof(calls));
		if (calls.doubt)
			log_debug(matches->host->log, "%s", calls.doubt);
	}
	for (size_t i = 0; i < matches->syscalls->count; i++) {
		if (is_named(&matches->syscalls->items[i], pattern)) {
			add_syscall(&matcher, &matches->syscalls->items[i]);
			count++;
		}
	}
	if (!strcmp(pattern, "*") || starts_with(pattern, UNNAMED_PREFIX))
		count += add_unnamed(&matcher);
	if (!count)
		return no_such_syscall(&matcher, word);
	add_stand_in(&matcher, ABI_32);
	add_stand_in(&matcher, ABI_ILP32);
	return NULL;
}

struct syscall_function syscall_locate(struct host *host, const struct match *match)
{
	const char *const prefixes[] = { arch.syscalls.by_abi[ABI_64].prefix, "__do_sys_",
					 arch.syscalls.by_abi[ABI_32].prefix };
	const struct syscall *call = match->detail;
	struct syscall_function function = { 0 };
	struct type_library *library = NULL;

	if (!call || !call->parameters)
		return function;
	error_free(kernel_types(host, NULL, &library));
	/* A call without parameters is one function under all three names, and BTF has only one of them. */
	for (size_t i = 0; library && i < (*call->parameters ? 1 : COUNT_OF(prefixes)) && !function.btf_id; i++) {
		cleanup_free char *name = xasprintf("%s%s", prefixes[i], call->function ?: call->name);

		if (!i)
			function.address = kernel_symbol_address(host, NULL, name);
		function.btf_id = type_library_function(library, name, NULL);
	}
	return function;
}

/* Gives a stand-in every number of its kind of task that has no name, and for 64-bit tasks no syscall_N either. */
static void fill_unnamed(const struct matches *matches, enum syscall_abi abi, uint32_t id, uint32_t *row)
{
	for (size_t number = abi == ABI_64 ? UNNAMED_LISTED : 0; number <= SYSCALL_NUMBERS; number++)
		row[number] = id;
	for (size_t i = 0; i < matches->syscalls->count; i++)
		if (number_for(&matches->syscalls->items[i], abi) >= 0)
			row[number_for(&matches->syscalls->items[i], abi)] = 0;
	vec_each (word, &matches->request.words->excluded)
		if (abi == ABI_64 && number_in(*word) >= 0)
			row[number_in(*word)] = 0;
}

void syscall_fill_table(const struct matches *matches, const uint32_t *ids, uint32_t *probes)
{
	uint32_t stand_in_ids[ABI_COUNT] = { 0 };
	bool all = false;

	vec_each (word, &matches->request.words->syscalls)
		all |= !strcmp(plain_name(*word), "*");
	vec_each (match, &matches->all)
		if ((*match)->probe.kind == PROBE_SYSCALL && !(*match)->detail && ids[match - matches->all.items])
			stand_in_ids[abi_of_stand_in(*match)] = ids[match - matches->all.items];
	for (enum syscall_abi abi = 0; abi < ABI_COUNT; abi++)
		if (all || abi == ABI_64)
			fill_unnamed(matches, abi, stand_in_ids[abi], probes + SYSCALL_ROW(abi));
	vec_each (match, &matches->all) {
		const struct syscall *call = (*match)->detail;
		uint32_t id = ids[match - matches->all.items];

		if ((*match)->probe.kind != PROBE_SYSCALL || !call || !id)
			continue;
		probes[call->number] = id == SYSCALL_HOOKED_ELSEWHERE ? 0 : id;
		for (enum syscall_abi abi = ABI_32; abi < ABI_COUNT; abi++)
			if (number_for(call, abi) >= 0)
				probes[SYSCALL_ROW(abi) + number_for(call, abi)] = stand_in_ids[abi];
	}
}
