#include "source/soft/choice.h"

#include <inttypes.h>
#include <sys/utsname.h>

#include "base/text.h"
#include "host/features.h"
#include "host/provider.h"
#include "match/deny.h"
#include "match/hook_site.h"
#include "match/syscalls.h"
#include "source/soft/follow.h"

/* How far to look for a chain of direct calls to a function that --follow names. */
#define SEARCH_LEVELS 4
#define SEARCH_FUNCTIONS 256
/* This many matches of --follow are probed even if no direct call leads to them. */
#define UNREACHED_MAX 16

/* The function of a system call often checks its arguments a little before it calls the one that does the work. */
#define SYSCALL_WRAPPER_CONDITIONS 4
/* Hardly any set of functions needs fewer probes for each, so many are refused without being decoded. */
#define PROBES_PER_TARGET_MIN 3

/* A function that has been looked at. */
struct candidate {
	struct probed_function probed;
	const char *refusal;
	struct candidate *caller; /* on the shortest chain from a target */
	uint64_t level;
	bool chosen, searched, is_syscall;
};

typedef vec(struct candidate *) candidate_vec;

struct object_hidden_edges {
	const char *module;
	hidden_edge_vec hidden_edges;
	bool known;
};

struct chooser {
	struct plan *plan;
	struct catalog *catalog;
	struct probe_limits limits;
	const char *no_kprobes;	 /* why, or NULL */
	struct table candidates; /* by address */
	vec(struct object_hidden_edges) objects;
	candidate_vec chosen;
	size_t probes;
};

/* A wrong emulation would crash the machine, so here the release has to stand in for trying. */
static struct probe_limits limits_of_kernel(void)
{
	struct utsname system;
	unsigned long major = 0, minor = 0;
	char *rest;

	if (!uname(&system)) {
		major = strtoul(system.release, &rest, 10);
		minor = *rest ? strtoul(rest + 1, NULL, 10) : 0;
	}
	/* Before 6.0 a probed jg or jle could go the wrong way; before 6.8 an indirect call could return wrongly. */
	return (struct probe_limits){ .no_signed_jumps = major < 6, .no_indirect_calls = major * 1000 + minor < 6008 };
}

static const hidden_edge_vec *hidden_edges_of(struct chooser *chooser, const char *module)
{
	struct object_hidden_edges *object;
	struct error *error;

	vec_each (known, &chooser->objects)
		if (text_equal(known->module, module))
			return known->known ? &known->hidden_edges : NULL;
	object = vec_push(&chooser->objects, { .module = module });
	error = kernel_hidden_edges(chooser->plan->host, module, &object->hidden_edges);
	object->known = !error;
	if (error)
		log_error(chooser->plan->host->log, error,
			  "paths may miss jump labels that are switched during the run");
	return object->known ? &object->hidden_edges : NULL;
}

/* NULL unless a kernel or user function starts there. */
static struct candidate *candidate_at(struct chooser *chooser, uint64_t address)
{
	struct candidate *candidate = table_get(&chooser->candidates, address);
	const struct symbol *symbol = candidate || !address ? NULL : catalog_symbol(chooser->catalog, address);
	struct arena *arena = &chooser->plan->arena;
	const uint8_t *code;
	struct error *error;

	if (!symbol || symbol->start != address || (symbol->kind != SYMBOL_KERNEL && !location_object(address)))
		return candidate;
	candidate = arena_new(arena, struct candidate);
	candidate->probed.symbol = symbol;
	table_put(&chooser->candidates, address, candidate);
	if (location_object(address)) {
		error = probed_function_build_user(&candidate->probed, chooser->plan->host, arena);
		candidate->refusal = error ? error_to_text(error, arena) : NULL;
		return candidate;
	}
	candidate->refusal = chooser->no_kprobes ?: denial_reason(symbol->name) ?: path_denial_reason(symbol->name);
	code = candidate->refusal ? NULL : catalog_code(chooser->catalog, symbol);
	if (code && !has_hook_site(chooser->plan, address, code, symbol->size))
		candidate->refusal = "it has no ftrace site";
	if (candidate->refusal)
		return candidate;
	error = probed_function_build(&candidate->probed, chooser->catalog, hidden_edges_of(chooser, symbol->module),
				      chooser->limits, arena);
	candidate->refusal = error ? error_to_text(error, arena) : NULL;
	return candidate;
}

static bool over_budget(const struct chooser *chooser)
{
	return chooser->probes > chooser->plan->request->max_probes;
}

static void choose(struct chooser *chooser, struct candidate *candidate, uint64_t level)
{
	if (candidate->chosen || candidate->refusal || over_budget(chooser))
		return;
	candidate->chosen = true;
	candidate->level = level;
	probed_function_place_probes(&candidate->probed);
	chooser->probes += probed_function_probe_count(&candidate->probed);
	vec_push(&chooser->chosen, candidate);
}

/* The function that a node calls or jumps to directly, or NULL. */
static struct candidate *callee_at(struct chooser *chooser, const struct probed_function *probed, uint32_t index)
{
	const struct node *node = &probed->graph.nodes[index];

	if (!probed->sites[index].reachable || node->jump != NO_NODE || (node_is_call(node) && node->next == NO_NODE))
		return NULL;
	return candidate_at(chooser, node->target);
}

/* Breadth first, so that each function gets its smallest level. A wrapper does not count as one. */
static void choose_callees(struct chooser *chooser)
{
	for (size_t i = 0; i < chooser->chosen.count; i++) {
		const struct candidate *caller = chooser->chosen.items[i];
		bool is_wrapper = !caller->level && probed_function_condition_count(&caller->probed) <=
							    (caller->is_syscall ? SYSCALL_WRAPPER_CONDITIONS : 0);

		if (!is_wrapper && caller->level >= chooser->plan->request->depth)
			continue;
		for (uint32_t index = 0; index < caller->probed.graph.count && !over_budget(chooser); index++) {
			struct candidate *callee = callee_at(chooser, &caller->probed, index);

			if (callee)
				choose(chooser, callee, is_wrapper ? 0 : caller->level + 1);
		}
	}
}

static size_t count_unchosen(const struct chooser *chooser, const u64_vec *addresses)
{
	size_t count = 0;

	vec_each (address, addresses) {
		const struct candidate *candidate = table_get(&chooser->candidates, *address);

		count += !candidate || !(candidate->chosen || candidate->refusal);
	}
	return count;
}

/* A callee is shown only under probed callers, so the functions on the way to it are probed too. */
static void choose_chains(struct chooser *chooser, const u64_vec *wanted)
{
	cleanup_vec candidate_vec queue = { 0 };

	vec_each (start, &chooser->chosen)
		(*vec_push(&queue, *start))->searched = true;
	for (size_t i = 0, level = 0, level_end = queue.count; i < queue.count && i < SEARCH_FUNCTIONS; i++) {
		struct candidate *caller = queue.items[i];

		if (i == level_end) {
			level_end = queue.count;
			level++;
		}
		if (level == SEARCH_LEVELS || !count_unchosen(chooser, wanted))
			return;
		for (uint32_t index = 0; index < caller->probed.graph.count; index++) {
			struct candidate *callee = callee_at(chooser, &caller->probed, index);

			if (!callee || callee->refusal || callee->searched)
				continue;
			callee->searched = true;
			callee->caller = caller;
			vec_push(&queue, callee);
			if (is_followed(&chooser->plan->request->followed, callee->probed.symbol))
				for (; callee; callee = callee->caller)
					choose(chooser, callee, 1);
		}
	}
}

static struct error *choose_followed(struct chooser *chooser)
{
	cleanup_vec u64_vec wanted = { 0 };
	struct error *error = list_followed(chooser->plan, &chooser->plan->request->followed, &wanted);
	const char *indirect = NULL;
	size_t unreached, indirect_count = 0;

	choose_chains(chooser, &wanted);
	unreached = count_unchosen(chooser, &wanted);
	if (unreached > UNREACHED_MAX)
		log_notice(chooser->plan->host->log,
			   "not following %zu matches of --follow that no direct call leads to", unreached);
	vec_each (address, &wanted) {
		struct candidate *candidate = unreached > UNREACHED_MAX ? NULL : candidate_at(chooser, *address);

		if (candidate && candidate->refusal)
			log_notice(chooser->plan->host->log, "not following %s: %s", candidate->probed.symbol->name,
				   candidate->refusal);
		else if (candidate && !candidate->chosen && !indirect_count++)
			indirect = candidate->probed.symbol->name;
		if (candidate)
			choose(chooser, candidate, 1);
	}
	if (indirect)
		log_notice(
			chooser->plan->host->log,
			"no direct call leads to %s%s: shown only where a probed function calls it through a pointer",
			indirect,
			indirect_count > 1
				? arena_printf(&chooser->plan->arena, " and %zu more of --follow", indirect_count - 1)
				: "");
	return error;
}

bool target_takes_probes(const struct target *target)
{
	enum probe_kind kind = target->probe.kind;

	return !target->skipped && !target->is_implied && !target->is_pathless &&
	       (kind == PROBE_KERNEL_FUNCTION || kind == PROBE_USER_FUNCTION || kind == PROBE_SYSCALL);
}

static void choose_targets(struct chooser *chooser)
{
	size_t count = 0;

	vec_each (target, &chooser->plan->targets)
		count += target_takes_probes(*target);
	if (chooser->plan->request->source == SOURCE_AUTO &&
	    count * PROBES_PER_TARGET_MIN > chooser->plan->request->max_probes && count > SEARCH_FUNCTIONS)
		chooser->probes = count * PROBES_PER_TARGET_MIN;
	vec_each (each, &chooser->plan->targets) {
		struct target *target = *each;
		struct candidate *candidate;

		if (!target_takes_probes(target) || target->source || over_budget(chooser))
			continue;
		if (target->probe.kind == PROBE_SYSCALL)
			syscall_locate(chooser->plan, target);
		candidate = candidate_at(chooser, target->probe.address);
		target->no_path = candidate ? candidate->refusal : "its code is not known";
		if (target->no_path || !candidate)
			continue;
		candidate->probed.starts_path |= target->probe.kind != PROBE_SYSCALL;
		candidate->is_syscall |= target->probe.kind == PROBE_SYSCALL;
		target->probed = &candidate->probed;
		choose(chooser, candidate, 0);
	}
}

static void adopt(struct plan *plan, const candidate_vec *chosen)
{
	uint32_t site = 0;

	vec_each (candidate, chosen) {
		struct probed_function *probed = &(*candidate)->probed;

		probed->graph.first_site = site;
		site += probed->graph.count + 1;
		vec_push(&plan->functions, probed);
	}
	vec_each (target, &plan->targets)
		if ((*target)->probed)
			(*target)->source = SOURCE_SOFT;
}

static struct chooser *chooser_of(struct plan *plan)
{
	struct error *lack;

	if (plan->chooser)
		return plan->chooser;
	plan->chooser = arena_new(&plan->arena, struct chooser);
	*plan->chooser =
		(struct chooser){ .plan = plan, .catalog = host_catalog(plan->host), .limits = limits_of_kernel() };
	lack = feature_require(plan->host, FEATURE_KPROBE);
	if (lack)
		plan->chooser->no_kprobes = error_to_text(lack, &plan->arena);
	return plan->chooser;
}

struct error *plan_software(struct plan *plan)
{
	struct chooser *chooser = chooser_of(plan);
	struct error *error = plan->request->user_functions.count ? NULL : feature_require(plan->host, FEATURE_KPROBE);

	if (!error) {
		choose_targets(chooser);
		choose_callees(chooser);
	}
	if (!error && plan->request->followed.count && !over_budget(chooser))
		error = choose_followed(chooser);
	if (!error && over_budget(chooser))
		error = error_fix(error_new("it needs more than the %" PRIu64 " probes that --max-probes allows",
					    plan->request->max_probes),
				  "raise --max-probes, or trace fewer functions");
	if (!error)
		adopt(plan, &chooser->chosen);
	/* Its address is what says that a system call has a path. */
	vec_each (target, &plan->targets)
		if ((*target)->probe.kind == PROBE_SYSCALL && !(*target)->source)
			(*target)->probe.address = (*target)->btf_id = 0;
	return error;
}

const char *software_refusal(struct plan *plan, uint64_t function)
{
	const struct candidate *candidate = candidate_at(chooser_of(plan), function);

	if (!candidate)
		return "it is generated code";
	return candidate->probed.dropped ? "the kernel refuses a probe on its entry" : candidate->refusal;
}

void chooser_free(struct chooser *chooser)
{
	if (!chooser)
		return;
	vec_each (object, &chooser->objects)
		vec_free(&object->hidden_edges);
	vec_free(&chooser->objects);
	vec_free(&chooser->chosen);
	table_free(&chooser->candidates);
}

size_t plan_site_count(const struct plan *plan)
{
	size_t count = 0;

	vec_each (probed, &plan->functions)
		count += probed_function_probe_count(*probed);
	return count;
}
