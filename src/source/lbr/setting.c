#include "source/lbr/setting.h"

#include <linux/perf_event.h>

#define FAR BRANCH_BIT(BRANCH_FAR)
#define OTHER BRANCH_BIT(BRANCH_OTHER)

static struct error *refusal(enum lbr_kind kind, struct branch_filter filter)
{
	if (filter.call_stack && kind == LBR_AMD_V2)
		return error_fix(error_new("%s has no call_stack mode", lbr_kind_name(kind)),
				 "it needs Intel Haswell or later; --output-stack gives stacks on any CPU");
	if (!filter.call_stack && kind == LBR_INTEL_ARCH && !(filter.kinds & FAR))
		return error_fix(error_new("%s has no filter for 'far'", lbr_kind_name(kind)),
				 "use 'other_branches', which includes far branches on this CPU");
	if (!filter.call_stack && kind == LBR_INTEL_LEGACY && !(filter.kinds & OTHER))
		return error_fix(error_new("this CPU's legacy LBR has no filter for 'other_branches'"),
				 "use 'far'; only Arch LBR has 'other_branches'");
	return NULL;
}

struct error *lbr_setting_for(const struct pmu *pmu, const struct branch_selection *asked, struct lbr_setting *setting)
{
	struct error *error = refusal(pmu->kind, asked->filter);
	struct branch_selection kept = *asked;
	struct lbr_request request;

	if (error)
		return error;
	/* Each recorder has one class for the two. */
	if (!(kept.filter.kinds & (pmu->kind == LBR_INTEL_ARCH ? OTHER : FAR)))
		kept.filter.kinds &= ~(FAR | OTHER);
	if (!kept.filter.kinds)
		return error_fix(error_usage("leaving out every kind that this CPU has leaves nothing to capture"),
				 "the words name what is not captured; drop one");
	/* The words are about instructions, so a thunk's branches count as what they are. */
	request = lbr_request_for(kept.filter, false);
	request.sample_type &= ~(uint64_t)PERF_SAMPLE_BRANCH_PLM_ALL;
	request.sample_type |=
		(kept.kernel ? PERF_SAMPLE_BRANCH_KERNEL : 0) | (kept.user ? PERF_SAMPLE_BRANCH_USER : 0);
	/* Only the kernel can tell the kind of a user branch, since only it knows whose code that was. */
	if (kept.user && (!kept.kernel || kept.filter.kinds != BRANCH_ALL) && !kept.filter.call_stack)
		request.sample_type |= PERF_SAMPLE_BRANCH_TYPE_SAVE;
	*setting = (struct lbr_setting){ *asked, kept, request };
	return NULL;
}

uint32_t lbr_setting_surplus(const struct lbr_setting *setting)
{
	uint32_t recorded = setting->request.recorded.kinds;

	/* These bring in some far branches, although not all. */
	if (setting->request.sample_type & (PERF_SAMPLE_BRANCH_ANY_CALL | PERF_SAMPLE_BRANCH_ANY_RETURN))
		recorded |= FAR | OTHER;
	return recorded & ~setting->kept.filter.kinds;
}

struct error *lbr_setting_share(const struct lbr_setting *held, struct lbr_request *request)
{
	const struct branch_filter *has = &held->request.recorded, *needs = &request->recorded;
	cleanup_buffer struct buffer what = { 0 };

	if (held->kept.kernel && has->call_stack == needs->call_stack && !(needs->kinds & ~has->kinds)) {
		*request = held->request;
		return NULL;
	}
	branch_selection_put(&what, &held->kept);
	return error_fix(error_new("'lbrtrace lbr' holds the LBR with a filter that conflicts with this run (%s)",
				   buffer_text(&what)),
			 "run 'lbrtrace lbr filter%s' or 'lbrtrace lbr disable'",
			 needs->call_stack ? " call_stack kernel" : "");
}
