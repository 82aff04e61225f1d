/* The software engine as a branch source: which functions it probes. */
#include <inttypes.h>
#include <sys/utsname.h>

#include "arch/arch.h"
#include "base/text.h"
#include "event/reach.h"
#include "host/features.h"
#include "host/kernel/ftrace_sites.h"
#include "host/provider.h"
#include "match/deny.h"
#include "match/syscalls.h"
#include "source/lbr/lbr.h"
#include "source/soft/batch.h"
#include "source/soft/follow.h"
#include "source/soft/kept_paths.h"
#include "source/soft/soft.h"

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
	struct source source;
	struct host *host;
	const struct path_request *request;
	struct arena arena;
	struct catalog *catalog;
	struct probe_limits limits;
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
	error = kernel_hidden_edges(chooser->host, module, &object->hidden_edges);
	object->known = !error;
	if (error)
		log_error(chooser->host->log, error, "paths may miss jump labels that are switched during the run");
	return object->known ? &object->hidden_edges : NULL;
}

/* NULL unless a kernel or user function starts there. */
static struct candidate *candidate_at(struct chooser *chooser, uint64_t address)
{
	struct candidate *candidate = table_get(&chooser->candidates, address);
	const struct symbol *symbol = candidate || !address ? NULL : catalog_symbol(chooser->catalog, address);
	struct arena *arena = &chooser->arena;
	const uint8_t *code;
	struct error *error;

	if (!symbol || symbol->start != address || (symbol->kind != SYMBOL_KERNEL && !location_object(address)))
		return candidate;
	candidate = arena_new(arena, struct candidate);
	candidate->probed.symbol = symbol;
	table_put(&chooser->candidates, address, candidate);
	if (location_object(address)) {
		error = probed_function_build_user(&candidate->probed, chooser->host, arena);
		candidate->refusal = error ? error_to_text(error, arena) : NULL;
		return candidate;
	}
	error = feature_require(chooser->host, FEATURE_KPROBE);
	if (error)
		candidate->refusal = error_to_text(error, arena);
	else
		candidate->refusal = denial_reason(symbol->name) ?: path_denial_reason(symbol->name);
	code = candidate->refusal ? NULL : catalog_code(chooser->catalog, symbol);
	if (code && !has_hook_site(chooser->host, address, code, symbol->size))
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
	return chooser->probes > chooser->request->max_probes;
}

/* A probe in a loop that turns a million times would stop the program. */
static void spare_loop(struct probed_function *probed, uint64_t place)
{
	const struct graph *graph = &probed->graph;

	for (uint32_t inside = 0; inside < graph->count; inside++) {
		bool is_there = place - graph->nodes[inside].address < graph->nodes[inside].size;
		cleanup_free bool *after = is_there ? reach_from(graph, inside, true) : NULL;
		cleanup_free bool *before = is_there ? reach_towards(graph, inside, true) : NULL;

		for (uint32_t index = 0; is_there && index < graph->count; index++)
			if (after[index] && before[index])
				probed->sites[index].possible = WATCH_NONE;
	}
}

static void choose(struct chooser *chooser, struct candidate *candidate, uint64_t level)
{
	if (candidate->chosen || candidate->refusal || over_budget(chooser))
		return;
	candidate->chosen = true;
	candidate->level = level;
	for (size_t i = 0; chooser->request->spared_loops && i < chooser->request->spared_loops->count; i++)
		spare_loop(&candidate->probed, chooser->request->spared_loops->items[i]);
	probed_function_place_probes(&candidate->probed);
	chooser->probes += probed_function_probe_count(&candidate->probed);
	vec_push(&chooser->chosen, candidate);
}

/* The function that a node calls or jumps to directly, or NULL. */
static struct candidate *callee_at(struct chooser *chooser, const struct probed_function *probed, uint32_t index)
{
	const struct node *node = &probed->graph.nodes[index];
	const struct symbol *stub;

	if (!probed->sites[index].reachable || node->jump != NO_NODE || (node_is_call(node) && node->next == NO_NODE))
		return NULL;
	stub = location_object(node->target) ? catalog_symbol(chooser->catalog, node->target) : NULL;
	if (stub && is_followed(&chooser->request->followed, stub))
		return candidate_at(chooser, (user_stub_target(chooser->host, stub) ?: stub)->start);
	return candidate_at(chooser, node->target);
}

/* Breadth first, so that each function gets its smallest level. A wrapper does not count as one. */
static void choose_callees(struct chooser *chooser)
{
	for (size_t i = 0; i < chooser->chosen.count; i++) {
		const struct candidate *caller = chooser->chosen.items[i];
		bool is_wrapper = !caller->level && probed_function_condition_count(&caller->probed) <=
							    (caller->is_syscall ? SYSCALL_WRAPPER_CONDITIONS : 0);

		if (!is_wrapper && caller->level >= chooser->request->depth)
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
			if (is_followed(&chooser->request->followed, callee->probed.symbol))
				for (; callee; callee = callee->caller)
					choose(chooser, callee, 1);
		}
	}
}

static struct error *choose_followed(struct chooser *chooser, const target_vec *targets)
{
	cleanup_vec u64_vec wanted = { 0 };
	struct error *error = list_followed(chooser->host, targets, &chooser->request->followed, &wanted);
	const char *indirect = NULL;
	size_t unreached, indirect_count = 0;

	choose_chains(chooser, &wanted);
	unreached = count_unchosen(chooser, &wanted);
	if (unreached > UNREACHED_MAX)
		log_notice(chooser->host->log, "not following %zu matches of --follow that no direct call leads to",
			   unreached);
	vec_each (address, &wanted) {
		struct candidate *candidate = unreached > UNREACHED_MAX ? NULL : candidate_at(chooser, *address);

		if (candidate && candidate->refusal)
			log_notice(chooser->host->log, "not following %s: %s", candidate->probed.symbol->name,
				   candidate->refusal);
		else if (candidate && !candidate->chosen && !indirect_count++)
			indirect = candidate->probed.symbol->name;
		if (candidate)
			choose(chooser, candidate, 1);
	}
	if (indirect)
		log_notice(
			chooser->host->log,
			"no direct call leads to %s%s: shown only where a probed function calls it through a pointer",
			indirect,
			indirect_count > 1
				? arena_printf(&chooser->arena, " and %zu more of --follow", indirect_count - 1)
				: "");
	return error;
}

static bool suits(const struct match *match)
{
	enum probe_kind kind = match->probe.kind;

	return !match->is_implied &&
	       (kind == PROBE_KERNEL_FUNCTION || kind == PROBE_USER_FUNCTION || kind == PROBE_SYSCALL);
}

static const char *refusal_of(struct source *source, uint64_t function)
{
	const struct candidate *candidate = candidate_at((struct chooser *)source, function);

	return candidate ? candidate->refusal : "it is generated code";
}

/* Returns the function that the target's path would start in, or else 0, having given the target the reason. */
static uint64_t choose_target(struct chooser *chooser, struct target *target, struct arena *arena)
{
	bool is_syscall = target->match->probe.kind == PROBE_SYSCALL;
	struct attachment way = *target->attachment;
	uint64_t address = is_syscall ? syscall_locate(chooser->host, target->match).address : way.address;
	struct candidate *candidate = candidate_at(chooser, address);

	way.no_path = candidate ? candidate->refusal : "its code is not known";
	if (way.no_path || !candidate) {
		target_reattach(target, way, arena);
		return 0;
	}
	candidate->probed.starts_path |= !is_syscall;
	candidate->is_syscall |= is_syscall;
	choose(chooser, candidate, 0);
	return address;
}

/* `starts` gets an address for each target. */
static void choose_targets(struct chooser *chooser, const target_vec *targets, uint64_t *starts, struct arena *arena)
{
	size_t count = 0;

	vec_each (target, targets)
		count += suits((*target)->match);
	if (chooser->request->source == SOURCE_AUTO && count * PROBES_PER_TARGET_MIN > chooser->request->max_probes &&
	    count > SEARCH_FUNCTIONS)
		chooser->probes = count * PROBES_PER_TARGET_MIN;
	for (size_t i = 0; i < targets->count && !over_budget(chooser); i++)
		if (suits(targets->items[i]->match) && !targets->items[i]->attachment->source)
			starts[i] = choose_target(chooser, targets->items[i], arena);
}

static struct error *cover(struct source *source, const target_vec *targets, struct arena *arena)
{
	struct chooser *chooser = (struct chooser *)source;
	cleanup_free uint64_t *starts = xcalloc(targets->count, sizeof(*starts));
	struct error *error = has_user_function(targets) ? NULL : feature_require(chooser->host, FEATURE_KPROBE);

	if (error)
		return error;
	choose_targets(chooser, targets, starts, arena);
	if (!chooser->request->spared_loops)
		choose_callees(chooser);
	if (chooser->request->followed.count && !over_budget(chooser))
		error = choose_followed(chooser, targets);
	if (!error && over_budget(chooser))
		error = error_fix(error_new("it needs more than the %" PRIu64 " probes that --max-probes allows",
					    chooser->request->max_probes),
				  "raise --max-probes, or trace fewer functions");
	if (error) {
		chooser->chosen.count = 0;
		return error;
	}
	for (size_t i = 0; i < targets->count; i++) {
		struct attachment way = *targets->items[i]->attachment;

		way.source = SOURCE_SOFT;
		way.address = starts[i];
		if (starts[i])
			target_reattach(targets->items[i], way, arena);
	}
	return NULL;
}

const struct probed_function *soft_chosen(const struct source *source, size_t index)
{
	const struct chooser *chooser = (const struct chooser *)source;

	return chooser && index < chooser->chosen.count ? &chooser->chosen.items[index]->probed : NULL;
}

const struct probed_function *soft_function(struct source *source, uint64_t address)
{
	struct candidate *candidate = candidate_at((struct chooser *)source, address);

	if (!candidate || candidate->refusal)
		return NULL;
	if (!candidate->chosen)
		probed_function_place_probes(&candidate->probed);
	return &candidate->probed;
}

static struct error *open_source(struct host *host, const struct path_request *request, struct source **source)
{
	const struct chooser chooser = {
		{ &soft_source }, host, request, .catalog = host_catalog(host), .limits = limits_of_kernel()
	};

	*source = xmemdup(&chooser, sizeof(chooser));
	return NULL;
}

static void close_source(struct source *source)
{
	struct chooser *chooser = (struct chooser *)source;

	vec_each (object, &chooser->objects)
		vec_free(&object->hidden_edges);
	vec_free(&chooser->objects);
	vec_free(&chooser->chosen);
	table_free(&chooser->candidates);
	arena_free(&chooser->arena);
	free(chooser);
}

/* So that --why points to the LBR only where there is one. */
static void introduce(const struct source *source, struct session *session)
{
	if (session->asked_why && !session->lbr.depth)
		session->lbr = lbr_setup_on_offer(((const struct chooser *)source)->host, session->filter);
}

static void describe(const struct source *source, size_t probe_count, struct buffer *out)
{
	(void)source;
	put_format(out, "from software (%zu probe%s)", probe_count, plural(probe_count));
}

/* System calls share their programs, so one whose function is not probed comes with hits too. */
static bool decode(struct catalog *catalog, const struct event *event, struct path *path)
{
	bool has_hits = event->call->flags & CALL_HAS_HITS && event->probe->address;

	if (has_hits)
		path_from_hits_or_memory(catalog, event, path);
	return has_hits;
}

const struct source_kind soft_source = {
	.id = SOURCE_SOFT,
	.suits = suits,
	.open = open_source,
	.cover = cover,
	.refusal = refusal_of,
	.introduce = introduce,
	.describe = describe,
	.arm = probe_batch_arm,
	.disarm = probe_batch_disarm,
	.count_missed = probe_batch_count_missed,
	.close = close_source,
	.decode = decode,
};
