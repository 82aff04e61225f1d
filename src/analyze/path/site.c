#include "analyze/path/site.h"

#include "arch/arch.h"
#include "base/text.h"
#include "event/function.h"

/* No run of code without a branch is longer. */
#define STRAIGHT_MAX 4096
/* The room that a compiler leaves before each function, for mitigations. */
#define PADDING_SIZE 16

static const struct {
	const char *prefix;
	enum code_role role;
} roles[] = {
	{ "ftrace_call", CODE_TRAMPOLINE },
	{ "ftrace_regs_call", CODE_TRAMPOLINE },
	{ "ftrace_epilogue", CODE_TRAMPOLINE },
	{ "ftrace_stub", CODE_TRAMPOLINE },
	{ "arch_rethook_trampoline_callback", CODE_HOOK_HELPER },
	{ "arch_rethook_trampoline", CODE_RETURN_HOOK },
	{ "__kretprobe_trampoline", CODE_RETURN_HOOK },
	{ "return_to_handler", CODE_RETURN_HOOK },
	{ "__bpf_prog_enter", CODE_HOOK_HELPER },
	{ "__bpf_prog_exit", CODE_HOOK_HELPER },
	{ "__bpf_tramp_e", CODE_HOOK_HELPER },
	{ "__rethook_", CODE_HOOK_HELPER },
	{ "rethook_", CODE_HOOK_HELPER },
	{ "arch_rethook_", CODE_HOOK_HELPER },
	{ "arch_ftrace_ops_", CODE_HOOK_HELPER },
	{ "ftrace_ops_assist_func", CODE_HOOK_HELPER },
	{ "fprobe_", CODE_HOOK_HELPER },
	{ "kprobe_dispatcher", CODE_HOOK_HELPER },
	{ "kprobe_ftrace_handler", CODE_HOOK_HELPER },
	{ "kprobe_multi_link_", CODE_HOOK_HELPER },
	{ "kprobe_perf_func", CODE_HOOK_HELPER },
	{ "kretprobe_", CODE_HOOK_HELPER },
	{ "pre_handler_kretprobe", CODE_HOOK_HELPER },
	{ "trace_call_bpf", CODE_HOOK_HELPER },
	{ "bpf_get_branch_snapshot", CODE_HOOK_HELPER },
	{ "bpf_get_stack", CODE_HOOK_HELPER },
	{ "perf_trace_init", CODE_ORDINARY },
	{ "perf_trace_destroy", CODE_ORDINARY },
	{ "perf_trace_event_", CODE_ORDINARY },
	{ "perf_trace_", CODE_TRACEPOINT_HANDLER },
	{ "perf_syscall_e", CODE_TRACEPOINT_HANDLER },
	{ "perf_call_bpf_", CODE_TRACEPOINT_HANDLER },
	{ "bpf_trace_run", CODE_TRACEPOINT_HANDLER },
	{ "__bpf_trace_", CODE_TRACEPOINT_HANDLER },
	{ "__traceiter_", CODE_TRACEPOINT_HANDLER },
	{ "__SCT__tp_func_", CODE_TRACEPOINT_HANDLER },
	{ "__switch_to", CODE_TASK_SWITCH },
};

static enum code_role role_of(const struct symbol *symbol, uint64_t address)
{
	enum thunk_kind thunk;

	if (!symbol)
		return CODE_TRAMPOLINE;
	/* A dispatcher is generated too, but it is how XDP programs are called whether or not anything traces. */
	if (symbol->kind == SYMBOL_TRAMPOLINE)
		return starts_with(symbol->name, "bpf_dispatcher") ? CODE_ORDINARY : CODE_TRAMPOLINE;
	if (symbol->kind == SYMBOL_BPF)
		return starts_with(symbol->name, "lbrtrace") ? CODE_OWN_PROGRAM : CODE_ORDINARY;
	thunk = arch.thunk_kind(symbol->name);
	if (thunk)
		return thunk == THUNK_RETURN ? CODE_RETURN_THUNK : CODE_INDIRECT_THUNK;
	for (size_t i = 0; i < COUNT_OF(roles); i++)
		if (symbol->name[0] == roles[i].prefix[0] && starts_with(symbol->name, roles[i].prefix))
			return roles[i].role;
	return arch.enters_interrupt(symbol->name, address - symbol->start) ? CODE_INTERRUPT_ENTRY : CODE_ORDINARY;
}

struct site site_at(struct catalog *catalog, uint64_t address)
{
	const struct symbol *symbol = catalog_symbol(catalog, address);

	return (struct site){ address, symbol, role_of(symbol, address) };
}

static struct site after_padding(struct catalog *catalog, struct site site)
{
	struct site next = site_at(catalog, (site.address | (PADDING_SIZE - 1)) + 1);

	return site_is_start(&next) && next.symbol->kind != SYMBOL_TRAMPOLINE ? next : site;
}

struct site site_entered_at(struct catalog *catalog, uint64_t address)
{
	struct site site = site_at(catalog, address);

	return site.symbol ? site : after_padding(catalog, site);
}

struct site site_called_at(struct catalog *catalog, uint64_t address)
{
	struct site site = site_at(catalog, address);

	return site_is_start(&site) || site_in_thunk(&site) ? site : after_padding(catalog, site);
}

bool site_releases_for_hooks(const struct site *site)
{
	return site->symbol && (strstr(site->symbol->name, "_enable") || strstr(site->symbol->name, "_unlock") ||
				ends_with(site->symbol->name, "_sub"));
}

bool site_serves_hooks(const struct site *site)
{
	static const char *const prefixes[] = { "migrate_disable", "migrate_enable", "__rcu_read_", "rcu_read_",
						"rcu_is_watching", "preempt_count_", "sched_clock" };

	for (size_t i = 0; site->symbol && i < COUNT_OF(prefixes); i++)
		if (starts_with(site->symbol->name, prefixes[i]))
			return true;
	return false;
}

static bool is_cold_part(const struct symbol *part, const struct symbol *whole)
{
	return symbol_is_cold_part_of(part, whole) && text_equal(part->module, whole->module);
}

bool same_function(const struct symbol *a, const struct symbol *b)
{
	return a && b && (a == b || is_cold_part(a, b) || is_cold_part(b, a));
}

static bool decode_in(const struct symbol *symbol, const uint8_t *code, uint64_t address,
		      struct instruction *instruction)
{
	uint64_t offset = address - symbol->start;

	return code && offset < symbol->size &&
	       instruction_decode(code + offset, symbol->size - offset, address, instruction);
}

bool site_decode(struct catalog *catalog, const struct site *site, struct instruction *instruction)
{
	return site->symbol && decode_in(site->symbol, catalog_code(catalog, site->symbol), site->address, instruction);
}

bool goes_to_entry_hook(struct catalog *catalog, const struct instruction *instruction)
{
	struct site site;

	if (instruction->size != arch.call_size ||
	    (instruction->flow != FLOW_REL_CALL && instruction->flow != FLOW_REL_JMP))
		return false;
	site = site_at(catalog, instruction->address);
	if (!site_is_hook_call(&site) || site.symbol->kind == SYMBOL_USER)
		return false;
	/* Stubs and thunks begin with a jump too. */
	return instruction->flow == FLOW_REL_CALL || site_at(catalog, instruction->target).role == CODE_TRAMPOLINE;
}

static bool can_fall_through(const struct instruction *instruction)
{
	/* Intel's driver drops a call to the next instruction. */
	if (instruction->flow == FLOW_REL_CALL)
		return instruction->target == instruction_end(instruction);
	return instruction->flow == FLOW_PLAIN || instruction->flow == FLOW_JCC;
}

bool runs_straight(struct catalog *catalog, const struct site *start, const struct site *end)
{
	const struct symbol *symbol = start->symbol;
	uint64_t address = start->address;

	if (end->address - address > STRAIGHT_MAX)
		return false;
	/* Assembly code falls from one symbol into the next. */
	for (; symbol && address < end->address; symbol = catalog_symbol(catalog, address)) {
		const uint8_t *code = catalog_code(catalog, symbol);
		struct instruction instruction;

		do {
			if (!decode_in(symbol, code, address, &instruction))
				return symbol == end->symbol || (site_in_hook(start) && site_in_hook(end));
			if (!can_fall_through(&instruction))
				return false;
			address += instruction.size;
		} while (address < end->address && address - symbol->start < symbol->size);
	}
	return address == end->address || (!symbol && !end->symbol);
}

bool has_tail_jump(struct catalog *catalog, const struct symbol *function, const struct symbol *target)
{
	const uint8_t *code = catalog_code(catalog, function);
	struct instruction instruction;

	for (uint64_t at = function->start; decode_in(function, code, at, &instruction); at += instruction.size)
		if (instruction.target == target->start && instruction.flow != FLOW_REL_CALL)
			return true;
	return false;
}

bool tail_group_holds(const struct tail_group *group, const struct symbol *function)
{
	for (size_t i = 0; i < group->count; i++)
		if (same_function(group->functions[i], function))
			return true;
	return false;
}

/* A cold part is a member of its own, since it has jumps of its own. */
static bool is_member(const struct tail_group *group, const struct symbol *symbol)
{
	for (size_t i = 0; i < group->count; i++)
		if (group->functions[i] == symbol)
			return true;
	return false;
}

/* Adds where `function` jumps to. False if that is not all known. */
static bool add_jump_targets(struct catalog *catalog, const struct symbol *function, struct tail_group *group)
{
	const uint8_t *code = catalog_code(catalog, function);
	struct instruction instruction;
	bool is_known = true;

	for (uint64_t at = function->start; at - function->start < function->size; at += instruction.size) {
		struct site to;

		if (!decode_in(function, code, at, &instruction))
			return false;
		is_known &= instruction.flow != FLOW_IND_JMP;
		if (!instruction.target || instruction.flow == FLOW_REL_CALL ||
		    instruction.target - function->start < function->size || goes_to_entry_hook(catalog, &instruction))
			continue;
		to = site_entered_at(catalog, instruction.target);
		if (to.role == CODE_RETURN_THUNK || is_member(group, to.symbol))
			continue;
		if (!to.symbol || site_in_thunk(&to) || group->count == TAIL_GROUP_MAX)
			is_known = false;
		else
			group->functions[group->count++] = to.symbol;
	}
	return is_known;
}

struct tail_group tail_group_of(struct catalog *catalog, const struct symbol *function)
{
	struct tail_group group = { { function }, 1, false };

	for (size_t i = 0; i < group.count; i++)
		group.is_open |= !add_jump_targets(catalog, group.functions[i], &group);
	return group;
}

bool may_end_in(struct catalog *catalog, const struct symbol *function, const struct symbol *target)
{
	struct tail_group group;

	if (same_function(function, target))
		return true;
	group = tail_group_of(catalog, function);
	return group.is_open || tail_group_holds(&group, target);
}
