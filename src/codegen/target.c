#include "codegen/target.h"

#define SKIPS_NAMED_MAX 5

void target_reattach(struct target *target, struct attachment attachment, struct arena *arena)
{
	target->attachment = arena_memdup(arena, &attachment, sizeof(attachment));
}

struct probe target_probe(const struct target *target)
{
	struct probe probe = target->capture->probe;

	probe.id = target->id;
	probe.mechanism = target->attachment->mechanism;
	probe.address = target->attachment->address;
	return probe;
}

bool targets_are_one(const target_vec *targets)
{
	return targets->count == 1 || targets->items[1]->match->is_implied;
}

struct error *targets_check(const target_vec *targets)
{
	const struct target *first;

	if (targets_traced_count(targets))
		return NULL;
	if (!targets->count)
		return error_new("--exclude removes every match");
	first = targets->items[0];
	if (targets_are_one(targets))
		return error_new("cannot trace %s: %s", first->match->probe.name, first->skipped);
	return error_new("none of the %zu matches can be traced; %s, for one: %s", targets->count,
			 first->match->probe.name, first->skipped);
}

size_t targets_traced_count(const target_vec *targets)
{
	size_t count = 0;

	vec_each (target, targets)
		count += !(*target)->skipped && !(*target)->match->is_implied;
	return count;
}

size_t targets_callee_count(const target_vec *targets)
{
	size_t count = 0;

	vec_each (target, targets)
		count += !(*target)->skipped && match_is_callee((*target)->match);
	return count;
}

bool targets_use_source(const target_vec *targets, enum branch_source source)
{
	vec_each (target, targets)
		if (!(*target)->skipped && (*target)->attachment->source == source)
			return true;
	return false;
}

void targets_announce(const target_vec *targets, const struct log *log)
{
	const char *denial = NULL;
	size_t skipped = 0, doubted = 0, skipped_callees = 0;
	bool name_skips, name_doubts;

	vec_each (target, targets) {
		skipped += (*target)->skipped && !(*target)->match->is_implied;
		skipped_callees += (*target)->skipped && match_is_callee((*target)->match);
		doubted += !(*target)->skipped && (*target)->match->doubt && !match_is_callee((*target)->match);
		if ((*target)->attachment->is_denied_trampoline)
			denial = (*target)->attachment->no_trampoline;
	}
	name_skips = skipped <= SKIPS_NAMED_MAX;
	name_doubts = doubted <= SKIPS_NAMED_MAX;
	vec_each (each, targets) {
		const struct target *target = *each;

		if (target->attachment->no_path && !target->skipped && !target->attachment->source)
			log_notice(log, "no path for %s: %s", target->match->probe.name, target->attachment->no_path);
		if (target->skipped)
			(name_skips && !target->match->is_implied ? log_notice : log_debug)(
				log, "skipping %s: %s", target->match->probe.name, target->skipped);
		else if (target->match->doubt && !match_is_callee(target->match))
			(name_doubts ? log_notice : log_debug)(log, "showing raw registers for %s: %s",
							       target->match->probe.name, target->match->doubt);
	}
	if (denial)
		log_notice(log, "using kprobes, which cost more than fentry: %s", denial);
	if (!name_skips)
		log_notice(log, "skipping %zu of %zu matches; -v or --dry-run says why", skipped, targets->count);
	if (skipped_callees)
		log_notice(log, "the tree lacks %zu of its functions, which took no hook; -v says why",
			   skipped_callees);
	if (!name_doubts)
		log_notice(log, "showing raw registers for %zu functions whose prototype is uncertain", doubted);
}

bool targets_log_hits(const target_vec *targets)
{
	return targets_use_source(targets, SOURCE_SOFT) || targets_use_source(targets, SOURCE_BREAKPOINTS);
}
