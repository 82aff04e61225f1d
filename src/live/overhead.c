#include "live/overhead.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "event/function.h"
#include "host/kernel/symbols.h"
#include "host/provider.h"
#include "live/attach/links.h"

#define HITS_WORTH_MEASURING 2000
/* The budget holds what the limit allows in this time. */
#define BUDGET_NS (2.0 * NS_PER_SECOND)
#define ROUNDS 8
#define CALLS_IN_ROUND 32

static uint64_t count_hits(const volatile struct shared_state *state)
{
	uint64_t hits = 0;

	for (size_t i = 0; i < STRAY_COUNTERS; i++)
		hits += state->strays[i].hits;
	return hits;
}

/* Of the quickest round, which nothing has interrupted. */
static double time_one_call(void)
{
	uint64_t least = UINT64_MAX;

	for (int round = 0; round < ROUNDS; round++) {
		uint64_t start = monotonic_ns();

		for (int call = 0; call < CALLS_IN_ROUND; call++)
			syscall(SYS_getppid);
		least = MIN(least, monotonic_ns() - start);
	}
	return (double)least / CALLS_IN_ROUND;
}

/* A call of another function in getppid(). A probe there always traps, as one on a jump does. */
static uint64_t find_yardstick(struct host *host)
{
	cleanup_free char *name = xasprintf("%sgetppid", arch.syscalls.by_abi[ABI_64].prefix);
	const struct symbol *symbol = catalog_symbol(host_catalog(host), kernel_symbol_address(host, NULL, name));
	cleanup(function_free) struct function function = { 0 };

	if (symbol)
		error_free(function_decode(host_catalog(host), symbol, &function));
	vec_each (instruction, &function.instructions)
		if (instruction->flow == FLOW_REL_CALL && instruction->size == arch.call_size &&
		    instruction->address >= symbol->start + arch.landing_pad_size + 1)
			return instruction->address;
	return 0;
}

/* No program can see the trap that leads to it, so lbrtrace times a call of its own with a probe and without. */
static struct error *measure_hit(struct overhead *overhead, struct loader *loader)
{
	struct recipe recipe = loader_recipe(loader, TEMPLATE_SITE, BPF_PROG_TYPE_KPROBE);
	uint64_t address = find_yardstick(loader->host);
	fd_vec links = { 0 };
	struct linking linking = { .links = &links };
	double bare = time_one_call();
	struct error *error;

	/* To this program every task is untraced, and none is counted. */
	recipe.settings[SET_IS_YARDSTICK] = true;
	if (!address)
		return error_new("getppid() has no place for a probe");
	error = loader_load(loader, &recipe, &linking.program) ?: kprobe_link(linking, loader->host, address, NULL, 0);
	if (!error)
		overhead->hit_ns = MAX(time_one_call() - bare, 1.0);
	links_close(&links, NULL);
	return error;
}

void overhead_check(struct overhead *overhead, struct loader *loader)
{
	uint64_t hits = count_hits(loader->commons->maps.state), now = monotonic_ns();

	if (!overhead->start_ns)
		overhead->start_ns = overhead->checked_ns = now;
	if (overhead->is_unmeasurable || hits < HITS_WORTH_MEASURING)
		return;
	if (!(overhead->hit_ns > 0)) {
		struct error *error = measure_hit(overhead, loader);

		overhead->is_unmeasurable = error;
		if (error)
			log_error(loader->host->log, error,
				  "what the probes cost other tasks is neither known nor limited");
	}
	overhead->debt_ns += (double)(hits - overhead->hits) * overhead->hit_ns -
			     (double)(now - overhead->checked_ns) * overhead->limit;
	overhead->debt_ns = MAX(overhead->debt_ns, 0.0);
	overhead->hits = hits;
	overhead->checked_ns = now;
	if (overhead->wants_rest) {
		overhead->wants_rest = overhead->debt_ns > 0;
	} else if (overhead->limit > 0 && overhead->debt_ns > overhead->limit * BUDGET_NS) {
		overhead->wants_rest = true;
		overhead->rests++;
	}
}
