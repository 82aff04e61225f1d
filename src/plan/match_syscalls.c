
/* -s: system calls. */
#include "abi/hook.h"
#include "base/text.h"
#include "host/symbols.h"
#include "host/types.h"
#include "plan/gather.h"
#include "plan/layout.h"
#include "plan/matchers.h"
#include "plan/syscalls.h"

#define PARAMETERS_MAX 6
#define UNNAMED_PREFIX "syscall_"
/* Stands for every call of a 32-bit task, whose numbers and layouts are not those of the 64-bit calls. */
#define NAME_32 "syscall32"

/* The registers are copied as one block, from the lowest that is needed to the highest. */
struct register_block {
	size_t first, end;
	size_t parameters[PARAMETERS_MAX];
};

static const struct register_block block64 = {
	SAVED(r10), SAVED(orig_rax), { SAVED(rdi), SAVED(rsi), SAVED(rdx), SAVED(r10), SAVED(r8), SAVED(r9) }
};
static const struct register_block block32 = {
	SAVED(rbp), SAVED(rip), { SAVED(rbx), SAVED(rcx), SAVED(rdx), SAVED(rsi), SAVED(rdi), SAVED(rbp) }
};

struct matcher {
	struct plan *plan;
	struct table *seen; /* targets by number, and types by the hash of their name */
	const char *pattern;
};

static const struct type *type_named(const struct matcher *matcher, const char *name)
{
	const struct type *type = plan_type_named(matcher->plan, NULL, name, matcher->seen);

	return type ?: strchr(name, '*') ? type_pointer_to(&matcher->plan->arena, &type_void) : &type_register;
}

static struct members parse_parameters(const struct matcher *matcher, const char *declarations)
{
	struct arena *arena = &matcher->plan->arena;
	struct member *parameters = arena_alloc(arena, PARAMETERS_MAX * sizeof(*parameters));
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

static struct members raw_parameters(struct plan *plan, const struct type *type)
{
	struct member *parameters = arena_alloc(&plan->arena, (PARAMETERS_MAX + 1) * sizeof(*parameters));

	for (size_t i = 0; i < PARAMETERS_MAX; i++)
		parameters[i] = (struct member){ .name = arena_printf(&plan->arena, "arg%zu", i), .type = type };
	return (struct members){ parameters, PARAMETERS_MAX };
}

static bool returns_address(const char *name)
{
	return !strcmp(name, "mmap") || !strcmp(name, "mremap") || !strcmp(name, "brk") || !strcmp(name, "shmat");
}

static void lay_out(struct plan *plan, struct target *target, struct members parameters,
		    const struct register_block *block)
{
	const struct type *result = type_integer(sizeof(long), true);
	struct probe *probe = &target->probe;

	probe->mechanism = VIA_SYSCALL;
	probe->payload_size = ARGUMENTS_OFFSET + block->end - block->first;
	target->prototype = type_function(&plan->arena, result, parameters, false);
	for (size_t i = 0; i < parameters.count; i++) {
		size_t saved = i < PARAMETERS_MAX ? block->parameters[i] : (size_t)SAVED(orig_rax);

		layout_parameter(plan, target, parameters, i, ARGUMENTS_OFFSET + saved - block->first);
	}
	probe_add_field(plan, probe,
			(struct field){ .name = "retval",
					.type = result,
					.role = FIELD_RESULT,
					.format = returns_address(probe->name) ? FORMAT_HEX : FORMAT_BY_TYPE });
	layout_strings(plan, target);
}

/* People know system calls from other tools, by other names. */
static const char *plain_name(const char *word)
{
	static const char *const prefixes[] = { "__x64_sys_", "__do_sys_",  "__se_sys_", "__NR_",
						"SYS_",	      "sys_enter_", "sys_exit_", "sys_" };

	if (starts_with(word, "syscalls:") || starts_with(word, "syscalls/"))
		word += strlen("syscalls:");
	for (size_t i = 0; i < COUNT_OF(prefixes); i++)
		if (starts_with(word, prefixes[i]))
			return word + strlen(prefixes[i]);
	return word;
}

static bool is_named(const struct syscall *call, const char *pattern)
{
	return glob_match(pattern, call->name) || text_equal(pattern, call->function);
}

static bool is_excluded(const struct plan *plan, const struct syscall *call)
{
	vec_each (word, &plan->request->excluded)
		if (is_named(call, plain_name(*word)))
			return true;
	return false;
}

static void add_syscall(const struct matcher *matcher, const struct syscall *call)
{
	struct plan *plan = matcher->plan;
	struct target *target;

	if (table_get(matcher->seen, call->number) || is_excluded(plan, call))
		return;
	target = plan_add_target(plan, PROBE_SYSCALL, call->name, 0);
	target->detail = call;
	target->is_implied = !call->parameters && has_wildcard(matcher->pattern);
	table_put(matcher->seen, call->number, target);
	lay_out(plan, target,
		call->parameters ? parse_parameters(matcher, call->parameters) : raw_parameters(plan, &type_register),
		&block64);
}

static const struct type *type_of_numbers32(struct plan *plan)
{
	struct enumerator *names = arena_alloc(&plan->arena, syscall_count * sizeof(*names));
	struct type *type = arena_new(&plan->arena, struct type);

	*type = (struct type){ .kind = TYPE_ENUM, .name = "enum syscall32", .size = 4, .enumerators = names };
	for (size_t i = 0; i < syscall_count; i++)
		if (syscalls[i].number32 >= 0)
			names[type->count++] = (struct enumerator){ syscalls[i].name, syscalls[i].number32 };
	return type;
}

static void add_syscall32(const struct matcher *matcher)
{
	struct plan *plan = matcher->plan;
	struct members parameters;
	struct target *target;

	if (table_get(matcher->seen, SYSCALL_TABLE_SIZE) || glob_match_any(&plan->request->excluded, NAME_32))
		return;
	target = plan_add_target(plan, PROBE_SYSCALL, NAME_32, 0);
	target->is_implied = true;
	table_put(matcher->seen, SYSCALL_TABLE_SIZE, target);
	parameters = raw_parameters(plan, type_integer(4, false));
	((struct member *)parameters.items)[parameters.count++] =
		(struct member){ .name = "nr", .type = type_of_numbers32(plan) };
	lay_out(plan, target, parameters, &block32);
}

/* Newer kernels have calls that the table does not. */
static size_t add_unnamed(const struct matcher *matcher, const char *pattern)
{
	struct arena *arena = &matcher->plan->arena;
	size_t known = 0, count = 0;

	for (int number = 0; number < SYSCALL_TABLE_SIZE / 2; number++) {
		struct syscall call = { (int16_t)number, -1, NULL, NULL, NULL };

		if (known < syscall_count && syscalls[known].number == number) {
			known++;
			continue;
		}
		call.name = arena_printf(arena, UNNAMED_PREFIX "%d", number);
		if (!glob_match(pattern, call.name))
			continue;
		add_syscall(matcher, arena_memdup(arena, &call, sizeof(call)));
		count++;
	}
	return count;
}

struct error *match_syscalls(struct plan *plan, const char *word, struct table *seen)
{
	struct matcher matcher = { plan, seen, plain_name(word) };
	struct type_library *types;
	struct nearest nearest = { .wanted = matcher.pattern };
	const char *pattern = matcher.pattern;
	struct error *error = kernel_types(plan->host, NULL, &types);
	size_t count = 0;

	if (error)
		return error;
	for (const struct syscall *call = syscalls; call < syscalls + syscall_count; call++) {
		if (is_named(call, pattern)) {
			add_syscall(&matcher, call);
			count++;
		}
	}
	if (!strcmp(pattern, "*") || starts_with(pattern, UNNAMED_PREFIX))
		count += add_unnamed(&matcher, pattern);
	if (count) {
		add_syscall32(&matcher);
		return NULL;
	}
	for (size_t i = 0; i < syscall_count; i++)
		nearest_offer(&nearest, syscalls[i].name);
	return error_suggest(error_new("no system call matches '%s'", word), &nearest, "see lbrtrace list -s '*'");
}

bool syscall_locate(struct plan *plan, struct target *target)
{
	static const char *const prefixes[] = { "__x64_sys_", "__do_sys_", "__ia32_sys_" };
	const struct syscall *call = target->detail;
	struct type_library *library = NULL;

	if (!call || !call->parameters)
		return false;
	error_free(kernel_types(plan->host, NULL, &library));
	/* A call without parameters is one function under all three names, and BTF has only one of them. */
	for (size_t i = 0; library && i < (*call->parameters ? 1 : COUNT_OF(prefixes)) && !target->btf_id; i++) {
		cleanup_free char *name = xasprintf("%s%s", prefixes[i], call->function ?: call->name);

		if (!i)
			target->probe.address = kernel_symbol_address(plan->host, NULL, name);
		target->btf_id = type_library_function(library, name, NULL);
	}
	return target->probe.address;
}

void syscall_fill_table(const struct plan *plan, uint32_t *probes)
{
	uint32_t *probes32 = probes + SYSCALL_TABLE_SIZE / 2, id32 = 0;
	bool all = false;

	vec_each (word, &plan->request->syscalls)
		all |= !strcmp(plain_name(*word), "*");
	vec_each (target, &plan->targets)
		if ((*target)->probe.kind == PROBE_SYSCALL && !(*target)->detail && !(*target)->skipped)
			id32 = (*target)->probe.id;
	for (size_t number = 0; all && number < SYSCALL_TABLE_SIZE / 2; number++)
		probes32[number] = id32;
	vec_each (target, &plan->targets) {
		const struct syscall *call = (*target)->detail;

		if ((*target)->probe.kind != PROBE_SYSCALL || !call || (*target)->skipped)
			continue;
		if ((*target)->probe.mechanism == VIA_SYSCALL)
			probes[call->number] = (*target)->probe.id;
		if (call->number32 >= 0)
			probes32[call->number32] = id32;
	}
}

void gather_syscall_arguments(const struct target *target, struct assembler *out)
{
	const struct register_block *block = target->detail ? &block64 : &block32;

	gather_saved_registers(target, out);
	asm_alu_imm(out, BPF_ADD, BPF_REG_3, (int32_t)block->first);
	gather_memory(out, block->end - block->first, ARGUMENTS_OFFSET);
}
