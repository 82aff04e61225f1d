#include "analyze/tree/tree.h"

#include "arch/arch.h"
#include "event/function.h"
#include "type/errno.h"

struct builder {
	struct catalog *catalog;
	vec(struct pending_call) calls; /* inside the root, by number */
	size_t next;
	const uint8_t *payloads;
	uint64_t depth;
	tree_vec *tree;
};

/* The function that a call returns into. NULL for the trampoline of a hook, where a tail jump's callee returns to. */
static const struct symbol *returns_into(struct catalog *catalog, uint64_t address)
{
	const struct symbol *symbol = address ? catalog_symbol(catalog, address) : NULL;

	return symbol && symbol->kind == SYMBOL_KERNEL && address - symbol->start > arch.landing_pad_size ? symbol
													  : NULL;
}

/* The function that the instruction before a return address calls directly, or NULL. */
static const struct symbol *called_before(struct catalog *catalog, const struct symbol *caller, uint64_t address)
{
	const uint8_t *code = catalog_code(catalog, caller);
	uint64_t offset = address - caller->start;
	const struct symbol *target;
	struct instruction call;

	if (!code || offset < arch.call_size ||
	    !instruction_decode(code + offset - arch.call_size, arch.call_size, address - arch.call_size, &call) ||
	    call.flow != FLOW_REL_CALL)
		return NULL;
	target = catalog_symbol(catalog, call.target);
	return target && target->start == call.target && !arch.thunk_kind(target->name) ? target : NULL;
}

void tree_learn(struct catalog *catalog, const struct event *callee)
{
	const struct symbol *caller = returns_into(catalog, callee->call->caller);

	if (callee->probe->address)
		catalog_symbol(catalog, callee->probe->address);
	if (caller)
		called_before(catalog, caller, callee->call->caller);
}

static bool belongs_to(struct catalog *catalog, const struct symbol *part, const struct probe *probe)
{
	const struct symbol *own = probe->address ? catalog_symbol(catalog, probe->address) : NULL;

	return own && (part == own || symbol_is_cold_part_of(part, own));
}

static void find_via(struct catalog *catalog, const struct pending_call *parent, const struct pending_call *call,
		     struct tree_call *shown)
{
	const struct symbol *caller = returns_into(catalog, call->caller), *called;

	if (!caller || call->caller == parent->caller ||
	    (parent->probe->kind == PROBE_SYSCALL && call->probe->calls & CALLED_AS_SYSCALL))
		return;
	if (!belongs_to(catalog, caller, parent->probe)) {
		shown->via = caller;
		return;
	}
	called = called_before(catalog, caller, call->caller);
	shown->via_pointer = !called && catalog_code(catalog, caller);
	/* That one has then jumped here. */
	if (called && called->start != call->probe->address)
		shown->via = called;
}

static void add_missing(struct builder *builder, uint64_t first, uint64_t end)
{
	if (first < end)
		vec_push(builder->tree, { .missing = end - first, .end = builder->tree->count + 1 });
}

static size_t add_call(struct builder *builder, const struct pending_call *call, const uint8_t *payload)
{
	const struct field *result = probe_result(call->probe);
	unsigned int unseen = CALLS_UNHOOKED | (call->place.levels_left ? 0 : CALLS_HOOKED);

	vec_push(builder->tree, { .probe = call->probe,
				  .payload = payload,
				  .end_ns = call->end_ns,
				  .duration_ns = call->duration_ns,
				  .error = result ? value_errno(result->type, payload + result->offset) : 0,
				  .is_cut = call->probe->calls & unseen,
				  .calls_pointers = call->probe->calls & CALLS_POINTERS,
				  .was_event = call->was_event });
	return builder->tree->count - 1;
}

static bool has_next(const struct builder *builder, uint64_t last)
{
	return builder->next < builder->calls.count && builder->calls.items[builder->next].place.number <= last;
}

/* A file may hold any numbers, so `last` is the parent's as the calls around it limit it. */
static void add_children(struct builder *builder, const struct pending_call *parent, size_t position, uint64_t last,
			 uint64_t level)
{
	uint64_t expected = (uint64_t)parent->place.number + 1;

	if (level == builder->depth) {
		builder->tree->items[position].is_cut |= expected <= last;
		expected = last + 1;
	}
	while (has_next(builder, last)) {
		const struct pending_call *call = &builder->calls.items[builder->next++];
		uint64_t own_last = MIN(MAX(call->place.last, call->place.number), last);
		size_t child;

		if (call->place.number < expected)
			continue;
		add_missing(builder, expected, call->place.number);
		child = add_call(builder, call, builder->payloads + call->payload);
		find_via(builder->catalog, parent, call, &builder->tree->items[child]);
		add_children(builder, call, child, own_last, level + 1);
		expected = own_last + 1;
	}
	add_missing(builder, expected, last + 1);
	builder->tree->items[position].end = builder->tree->count;
}

/* A missing call may be the one that failed, so the chain does not go on into a call before it. */
static void mark_error_chain(tree_vec *tree)
{
	int error = tree->items[0].error;

	for (size_t at = 0, next; error; at = next) {
		next = 0;
		tree->items[at].on_error_chain = true;
		tree_each_child (child, tree, at) {
			if (!tree->items[child].probe)
				next = 0;
			else if (tree->items[child].error == error)
				next = child;
		}
		if (!next)
			return;
	}
}

static int compare_numbers(const void *left, const void *right)
{
	const struct pending_call *a = left, *b = right;

	return ORDER(a->place.number, b->place.number);
}

/* The calls inside a root are the last to have ended before it. */
static void take_calls(struct builder *builder, struct pending_tree *kept, uint32_t root)
{
	for (size_t i = kept->calls.count; i-- && kept->calls.items[i].place.number >= root;) {
		vec_push(&builder->calls, kept->calls.items[i]);
		kept->calls.items[i].was_event = true;
	}
	vec_sort(&builder->calls, compare_numbers);
	builder->payloads = (const uint8_t *)kept->payloads.bytes;
}

void tree_build(struct catalog *catalog, struct pending_trees *pending, const struct event *event, uint64_t depth,
		tree_vec *tree)
{
	const struct call_record *call = event->call;
	const struct pending_call root = { event->probe,	  0, call->time_ns, call->duration_ns, call->caller,
					   .place = *event->place };
	struct pending_tree *kept = pending_find(pending, root.place.tree);
	struct builder builder = { .catalog = catalog, .depth = FRAME_DEPTH_MAX, .tree = tree };

	/* The function of a system call is not a level of its own. */
	if (depth && depth < FRAME_DEPTH_MAX)
		builder.depth = depth + (event->probe->kind == PROBE_SYSCALL);
	if (kept)
		take_calls(&builder, kept, root.place.number);
	tree->count = 0;
	add_children(&builder, &root, add_call(&builder, &root, event->payload), root.place.last, 0);
	mark_error_chain(tree);
	vec_free(&builder.calls);
}

void tree_keep(struct kept_tree *kept, const tree_vec *tree)
{
	kept_tree_free(kept);
	vec_assign(&kept->calls, tree);
	vec_each (call, &kept->calls)
		call->payload = call->probe ? xmemdup(call->payload, call->probe->payload_size) : NULL;
}

void kept_tree_free(struct kept_tree *kept)
{
	vec_each (call, &kept->calls)
		free((void *)call->payload);
	vec_free(&kept->calls);
}
