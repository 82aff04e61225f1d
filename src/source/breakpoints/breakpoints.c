/* Which functions the breakpoints watch, and why they cannot watch others. */
#include "source/breakpoints/breakpoints.h"

#include "base/text.h"
#include "host/bpf/programs.h"
#include "host/kernel/debug_registers.h"
#include "host/kernel/symbols.h"
#include "host/provider.h"
#include "match/deny.h"
#include "match/syscalls.h"
#include "source/soft/soft.h"

/* More would each wait too long for their turn. */
#define FUNCTIONS_MAX 16

static struct error *require_breakpoints(struct breakpoint_source *source)
{
	if (!source->is_tried)
		source->lack = breakpoints_prove(source->host);
	source->is_tried = true;
	return source->lack ? error_copy(source->lack) : NULL;
}

/* The kernel skips the handler of a breakpoint, without a trace, while such a program runs. */
static bool blocks_handlers(const struct program *program)
{
	return program->type == BPF_PROG_TYPE_KPROBE || program->type == BPF_PROG_TYPE_TRACEPOINT ||
	       program->type == BPF_PROG_TYPE_PERF_EVENT;
}

/* It does so too while the counter that marks this is raised, as for the update of a map. */
static bool raises_counter(struct host *host, const struct symbol *symbol)
{
	uint64_t counter = kernel_symbol_address(host, NULL, "bpf_prog_active");
	cleanup(function_free) struct function function = { 0 };

	error_free(function_decode(host_catalog(host), symbol, &function));
	vec_each (instruction, &function.instructions) {
		const struct term_operand target =
			arch.computation(function_bytes(&function, instruction), instruction->size).target;

		if (target.is_private &&
		    (target.is_relative ? instruction_end(instruction) : 0) + target.number == counter)
			return true;
	}
	return false;
}

static struct error *build(struct breakpoint_source *source, const struct symbol *symbol,
			   struct probed_function *probed)
{
	const struct program_function *function =
		symbol->kind == SYMBOL_BPF ? program_function_at(source->host, symbol->start) : NULL;
	const char *denial =
		symbol->kind == SYMBOL_KERNEL ? denial_reason(symbol->name) ?: path_denial_reason(symbol->name) : NULL;
	cleanup_vec hidden_edge_vec hidden_edges = { 0 };
	struct error *error;

	if (function && blocks_handlers(function->program))
		return error_new("the kernel skips breakpoints inside kprobe, tracepoint and perf event programs");
	if (denial)
		return error_new("%s", denial);
	if (!function && raises_counter(source->host, symbol))
		return error_new("the kernel skips breakpoints while it works on a BPF map");
	probed->symbol = symbol;
	error = function ? NULL : kernel_hidden_edges(source->host, symbol->module, &hidden_edges);
	error = error
			?: probed_function_build(probed, host_catalog(source->host), &hidden_edges,
						 (struct probe_limits){ .needs_no_hook_site = true }, &source->arena);
	if (!error)
		probed_function_place_probes(probed);
	return error;
}

struct error *breakpoints_choose(struct breakpoint_source *source, uint64_t address, bool is_target,
				 struct watched_function **function)
{
	const struct symbol *symbol = address ? catalog_symbol(host_catalog(source->host), address) : NULL;
	struct error *error;

	vec_each (chosen, &source->chosen) {
		*function = *chosen;
		if ((*chosen)->whole.graph.start == address) {
			(*chosen)->is_target |= is_target;
			return NULL;
		}
	}
	if (!symbol || symbol->start != address)
		return error_new("its code is not known");
	if (source->chosen.count == FUNCTIONS_MAX)
		return error_new("breakpoints watch at most %d functions", FUNCTIONS_MAX);
	*function = arena_new(&source->arena, struct watched_function);
	(*function)->is_target = is_target;
	error = build(source, symbol, &(*function)->whole);
	if (!error)
		vec_push(&source->chosen, *function);
	return error;
}

static bool suits(const struct match *match)
{
	enum probe_kind kind = match->probe.kind;

	return !match->is_implied &&
	       (kind == PROBE_BPF_FUNCTION || kind == PROBE_KERNEL_FUNCTION || kind == PROBE_SYSCALL);
}

/* The function that a wrapper calls or jumps to, if `is_wanted` holds for it. */
static void choose_callees(struct breakpoint_source *source, const struct probed_function *wrapper,
			   bool (*is_wanted)(const struct symbol *callee))
{
	for (const struct node *node = wrapper->graph.nodes + wrapper->graph.entry;
	     node < wrapper->graph.nodes + wrapper->graph.count; node++) {
		const struct symbol *callee = node->target && node->jump == NO_NODE
						      ? catalog_symbol(host_catalog(source->host), node->target)
						      : NULL;
		struct watched_function *function;
		struct error *error = callee && is_wanted(callee)
					      ? breakpoints_choose(source, callee->start, false, &function)
					      : NULL;

		if (error)
			log_error(source->host->log, error,
				  arena_printf(&source->arena, "no path inside %s", callee->name));
	}
}

static bool is_kernel_function(const struct symbol *symbol)
{
	return symbol->kind == SYMBOL_KERNEL;
}

static struct error *cover(struct source *base, const target_vec *targets, struct arena *arena)
{
	struct breakpoint_source *source = (struct breakpoint_source *)base;
	struct error *error = require_breakpoints(source);

	vec_each (target, targets) {
		const struct match *match = (*target)->match;
		struct attachment way = *(*target)->attachment;
		struct watched_function *function = NULL;
		struct error *refusal;

		if (error || way.source || !suits(match) ||
		    (!match->program && source->request->source != SOURCE_BREAKPOINTS))
			continue;
		way.address =
			match->probe.kind == PROBE_SYSCALL ? syscall_locate(source->host, match).address : way.address;
		refusal = breakpoints_choose(source, way.address, true, &function);
		if (refusal) {
			way = *(*target)->attachment;
			way.no_path = error_to_text(refusal, arena);
		} else {
			way.source = SOURCE_BREAKPOINTS;
			if (match->probe.kind == PROBE_SYSCALL && !probed_function_condition_count(&function->whole))
				choose_callees(source, &function->whole, is_kernel_function);
		}
		target_reattach(*target, way, arena);
	}
	return error;
}

static bool leads_to_body(struct host *host, const struct probed_function *wrapper)
{
	for (const struct node *node = wrapper->graph.nodes; node < wrapper->graph.nodes + wrapper->graph.count; node++)
		if (node->target && node->jump == NO_NODE &&
		    is_syscall_body(catalog_symbol(host_catalog(host), node->target)))
			return true;
	return false;
}

struct error *breakpoints_cover_bodies(struct source *base, struct source *soft)
{
	struct breakpoint_source *source = (struct breakpoint_source *)base;
	const struct probed_function *wrapper;

	for (size_t i = 0; (wrapper = soft_chosen(soft, i)); i++) {
		struct error *error;

		if (!starts_with(wrapper->symbol->name, arch.syscalls.by_abi[ABI_64].prefix) ||
		    !leads_to_body(source->host, wrapper))
			continue;
		error = require_breakpoints(source);
		if (error)
			return error;
		if (source->chosen.count < FUNCTIONS_MAX)
			choose_callees(source, wrapper, is_syscall_body);
	}
	return NULL;
}

bool breakpoints_are_used(const struct source *source)
{
	return source && ((const struct breakpoint_source *)source)->chosen.count;
}

static struct error *open_source(struct host *host, const struct path_request *request, struct source **source)
{
	const struct breakpoint_source opened = { { &breakpoint_source }, host, .request = request };

	*source = xmemdup(&opened, sizeof(opened));
	return NULL;
}

static void close_source(struct source *base)
{
	struct breakpoint_source *source = (struct breakpoint_source *)base;

	error_free(source->lack);
	vec_free(&source->chosen);
	arena_free(&source->arena);
	free(source);
}

static void describe(const struct source *source, size_t probe_count, struct buffer *out)
{
	(void)source;
	put_format(out, "from %zu breakpoint%s", probe_count, plural(probe_count));
}

/* The software engine decodes their hits. */
const struct source_kind breakpoint_source = {
	.id = SOURCE_BREAKPOINTS,
	.suits = suits,
	.open = open_source,
	.cover = cover,
	.describe = describe,
	.arm = turns_arm,
	.advance = turns_advance,
	.aim = turns_aim,
	.disarm = turns_disarm,
	.close = close_source,
};
