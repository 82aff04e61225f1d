#include "analyze/path/stack.h"

#include "analyze/path/entry.h"
#include "analyze/path/site.h"
#include "base/text.h"

static bool is_traced(const struct probe *probe, const struct symbol *symbol)
{
	if (!symbol)
		return false;
	return probe->address ? probe->address - symbol->start < symbol->size : text_equal(symbol->name, probe->name);
}

/* Hooks report a function at its call of the hook, at the byte after, or where that call returns to. */
static bool is_entry_frame(const struct site *site)
{
	return site->symbol && site->address - site->symbol->start <= arch.landing_pad_size + arch.call_size;
}

/* The tracepoints of a system call fire before and after it, in functions that are not its callers. */
static bool leads_to_syscall_hook(const struct probe *probe, const struct symbol *symbol)
{
	return probe->kind == PROBE_SYSCALL && symbol &&
	       (starts_with(symbol->name, "syscall_exit_") || starts_with(symbol->name, "syscall_trace_enter") ||
		starts_with(symbol->name, "syscall_enter_"));
}

void stack_trim(struct catalog *catalog, const struct event *event, u64_vec *frames)
{
	const struct symbol *previous = NULL;
	bool after_hook = false, innermost = true;

	frames->count = 0;
	if (event->probe->address)
		vec_push(frames, event->probe->address);
	for (size_t i = 0; i < event->stack_count && event->stack[i]; i++) {
		struct site site = site_at(catalog, event->stack[i]);

		if (site_in_tracer(&site) && !is_traced(event->probe, site.symbol)) {
			after_hook = true;
			continue;
		}
		if (innermost && leads_to_syscall_hook(event->probe, site.symbol))
			continue;
		if (innermost && is_entry_frame(&site) && is_traced(event->probe, site.symbol)) {
			if (!frames->count)
				vec_push(frames, site.symbol->start);
		} else if (!after_hook || !is_entry_frame(&site) || !same_function(site.symbol, previous)) {
			/* A caller under fexit is there twice: in its body, and at its entry, below its trampoline. */
			vec_push(frames, site.address);
		}
		previous = site.symbol;
		after_hook = innermost = false;
	}
}

void sample_call_chain(struct catalog *catalog, const struct sample_record *sample, u64_vec *locations)
{
	const struct perf_branch_entry *entries = sample_entries(sample);
	uint64_t here = sample_locate(sample, sample->entry_count ? entries->to : sample->ip);
	const struct symbol *function = catalog_symbol(catalog, here);
	size_t returns = 0;

	locations->count = 0;
	vec_push(locations, here);
	for (size_t i = 0; i < sample->entry_count; i++) {
		struct site from = site_at(catalog, sample_locate(sample, entries[i].from));
		uint64_t to = sample_locate(sample, entries[i].to);
		enum branch_kind kind = branch_kind_of_type(entries[i].type);
		bool is_call;

		if (entries[i].spec == PERF_BR_SPEC_WRONG_PATH)
			continue;
		if (kind == BRANCH_UNKNOWN)
			kind = branch_kind_in_code(catalog, from.address, to);
		/* Past an interrupt, unknown code or a missing branch, any caller would be a guess. */
		if (kind >= BRANCH_FAR || !same_function(function, catalog_symbol(catalog, to)))
			return;
		function = from.symbol;
		is_call = branch_kind_is_call(kind);
		/* A retpoline's own call and return are a jump. */
		if (from.role == CODE_INDIRECT_THUNK || (from.role == CODE_RETURN_THUNK && is_call))
			continue;
		if (kind == BRANCH_RETURN)
			returns++;
		else if (is_call && returns)
			returns--;
		else if (is_call)
			vec_push(locations, from.address);
	}
}
