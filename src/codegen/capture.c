#include "codegen/capture.h"

#include "codegen/packet.h"
#include "codegen/stat.h"
#include "codegen/values.h"
#include "type/errno.h"

/* Why --errors cannot test the result, or NULL. */
static const char *errno_obstacle(const struct probe *probe, struct arena *arena)
{
	const struct field *result = probe_result(probe);

	if (!result)
		return "it returns nothing that --errors could test";
	if (type_can_hold_errno(result->type))
		return NULL;
	return arena_printf(arena, "it returns %s, which holds no errno for --errors", result->type->name);
}

static struct error *plan_one(struct captures *captures, struct target *target, struct capture_plan *capture)
{
	struct error *error;

	/* A tree has times, and a callee takes none of the user's filters and values. */
	capture->needs_entry |= target->match->tree_role != TREE_NONE || captures->request->needs_meeting ||
				captures->request->times_calls;
	if (match_is_callee(target->match))
		return NULL;
	capture->filters_at_exit = captures->request->errors.enabled;
	if (!target->skipped && captures->request->errors.enabled &&
	    !errors_take_any_failure(&captures->request->errors, target))
		target->skipped = errno_obstacle(&capture->probe, &captures->arena);
	if (target->skipped)
		return NULL;
	error = values_plan(captures, target->match, capture);
	if (!error && captures->request->stat)
		error = stat_compile(captures, target->match, capture);
	if (error)
		target->skipped = arena_strdup(&captures->arena, error->message);
	return error;
}

struct error *captures_plan(struct captures *captures, struct host *host, const struct capture_request *request,
			    const target_vec *targets)
{
	struct error *first;

	*captures = (struct captures){ .host = host, .request = request, .mode = request->mode };
	if (request->stat)
		captures->stat = *request->stat;
	captures->plans = arena_alloc(&captures->arena, targets->count * sizeof(*captures->plans));
	for (size_t i = 0; i < targets->count; i++) {
		captures->plans[i].probe = targets->items[i]->match->probe;
		targets->items[i]->capture = &captures->plans[i];
	}
	first = packets_plan(captures, targets);
	if (first)
		return first;
	for (size_t i = 0; i < targets->count; i++) {
		struct error *error = plan_one(captures, targets->items[i], &captures->plans[i]);

		if (error && !targets_are_one(targets))
			error = error_wrap(error, "for %s", captures->plans[i].probe.name);
		first = error_first(first, error);
	}
	if (!targets_traced_count(targets))
		return first ?: targets_check(targets);
	error_free(first);
	return request->stat ? stat_lay_out(captures, targets) : NULL;
}

void captures_free(struct captures *captures)
{
	arena_free(&captures->arena);
}

bool target_is_paired(const struct captures *captures, const struct target *target)
{
	const struct attachment *attachment = target->attachment;
	enum probe_kind kind = target->match->probe.kind;

	if (target->match->is_hit || target->match->members || kind == PROBE_WAIT)
		return false;
	if (captures->mode != MODE_EXIT)
		return captures->mode == MODE_BOTH;
	/* Only a trampoline still has the arguments at the exit, and a system call may have changed its registers. */
	return !mechanism_is_trampoline(attachment->mechanism) || source_logs_hits(attachment->source) ||
	       attachment->marks_entry || target->capture->needs_entry || kind == PROBE_SYSCALL;
}
