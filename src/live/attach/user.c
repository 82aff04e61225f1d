/* Hooks on functions of user programs. */
#include "live/attach/attacher.h"
#include "live/attach/uprobe.h"

static struct error *aim(struct loader *loader, const struct target *target, enum stage stage, struct recipe *recipe)
{
	(void)loader, (void)stage;
	recipe->settings[SET_EXIT_ON_RET] = target->match->return_span > 0;
	uprobe_aim(target->attachment->mechanism, recipe);
	return NULL;
}

/* Targets that share a program all take a return probe, or none does. */
static struct error *link_targets(struct loader *loader, struct target *const *targets, size_t count,
				  struct linking linking)
{
	bool on_returns = linking.at_return && (*targets)->match->return_span;
	cleanup_vec u64_vec locations = { 0 };
	cleanup_vec u64_vec cookies = { 0 };

	for (struct target *const *target = targets; target < targets + count; target++) {
		for (size_t i = 0; i < (on_returns ? (*target)->match->return_count : 1); i++) {
			vec_push(&locations,
				 on_returns ? (*target)->match->returns[i] : (*target)->attachment->address);
			vec_push(&cookies, (*target)->id);
		}
	}
	linking.at_return &= !on_returns;
	return uprobe_link(linking, loader, (*targets)->attachment->mechanism, &locations, cookies.items);
}

const struct attacher uprobe_attacher = { .aim = aim, .link = link_targets };
const struct attacher uprobe_multi_attacher = { .aim = aim, .link = link_targets, .takes_many = true };
