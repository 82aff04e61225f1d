#include "analyze/path/stack.h"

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
	return site->symbol && site->address - site->symbol->start <= ENDBR_SIZE + HOOK_CALL_SIZE;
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
