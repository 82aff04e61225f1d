/* The hooks of `stat block` and `stat runq`: one that counts a wait at its end, and others that see it begin. */
#include "abi/wait.h"
#include "live/attach/attacher.h"

#define WAITS_MAX 65536
#define DISKS_MAX 4096

static const struct companion block_companions[] = {
	{ TEMPLATE_BLOCK_MERGE, "block_rq_merge" },
	{ TEMPLATE_BLOCK_REQUEUE, "block_rq_requeue" },
	{ TEMPLATE_BLOCK_INSERT, "block_rq_insert" },
	{ TEMPLATE_BLOCK_ISSUE, "block_rq_issue" },
	{ 0 },
};

static const struct companion runq_companions[] = { { TEMPLATE_WAKEUP, "sched_wakeup" },
						    { TEMPLATE_WAKEUP, "sched_wakeup_new" },
						    { 0 } };

static struct error *aim(struct loader *loader, const struct target *target, enum stage stage, struct recipe *recipe)
{
	bool is_block = target->attachment->mechanism == VIA_BLOCK;
	struct map_shape waits = { "lbrtrace_waits", BPF_MAP_TYPE_HASH,
				   sizeof(uint64_t), is_block ? sizeof(struct block_state) : sizeof(struct runq_state),
				   WAITS_MAX,	     0 };
	struct map_shape depths = { "lbrtrace_depths", BPF_MAP_TYPE_HASH, sizeof(uint64_t),
				    sizeof(uint64_t),  DISKS_MAX,	  0 };

	(void)stage;
	recipe->template = is_block ? TEMPLATE_BLOCK_COMPLETE : TEMPLATE_SWITCH;
	recipe->type = BPF_PROG_TYPE_RAW_TRACEPOINT;
	recipe->settings[SET_PROBE] = target->id;
	return maps_add(&loader->maps, MAP_WAITS, waits)
		       ?: is_block ? maps_add(&loader->maps, MAP_DEPTHS, depths)
				   : NULL;
}

static struct error *link_end(struct loader *loader, struct target *const *targets, size_t count,
			      struct linking linking)
{
	(void)loader, (void)count;
	return raw_tracepoint_link(linking, (*targets)->attachment->mechanism == VIA_BLOCK ? "block_rq_complete"
											   : "sched_switch");
}

const struct attacher block_attacher = { .aim = aim, .link = link_end, .companions = block_companions };
const struct attacher runq_attacher = { .aim = aim, .link = link_end, .companions = runq_companions };
