#include "source/lbr/proof.h"

#include <errno.h>

#include "host/bpf/feature_probe.h"
#include "host/features.h"
#include "source/lbr/event.h"

/* A migration or a context switch can spoil a pair of snapshots. */
#define ATTEMPTS 5

/*
 * Whatever the filter, the newest entries hold this program's address: it is entered by an indirect call, tail-calls
 * itself by an indirect jump until a conditional jump ends that, and calls a helper, which returns.
 */
static int load_sampler(int jumps, int results)
{
	struct assembler code = { 0 };

	asm_map_value(&code, BPF_REG_6, results, 0);
	asm_map(&code, BPF_REG_2, jumps);
	asm_load(&code, 4, BPF_REG_3, BPF_REG_6, offsetof(struct lbr_sample, jump_slot));
	asm_call(&code, BPF_FUNC_tail_call);
	asm_call(&code, BPF_FUNC_get_numa_node_id);

	asm_address(&code, BPF_REG_1, BPF_REG_6, offsetof(struct lbr_sample, entries));
	asm_alu_imm(&code, BPF_MOV, BPF_REG_2, SNAPSHOT_MAX * BRANCH_ENTRY_SIZE);
	asm_alu_imm(&code, BPF_MOV, BPF_REG_3, 0);
	asm_call(&code, BPF_FUNC_get_branch_snapshot);
	asm_store(&code, 8, BPF_REG_6, offsetof(struct lbr_sample, size), BPF_REG_0);
	asm_call(&code, BPF_FUNC_get_smp_processor_id);
	asm_store(&code, 4, BPF_REG_6, offsetof(struct lbr_sample, cpu), BPF_REG_0);
	asm_return(&code, 0);
	return feature_probe_load(BPF_PROG_TYPE_RAW_TRACEPOINT, &code, NULL);
}

static uint32_t entry_count(const struct lbr_sample *sample)
{
	return MIN(sample->size / BRANCH_ENTRY_SIZE, SNAPSHOT_MAX);
}

static bool has_kernel_branch(const struct lbr_sample *sample)
{
	for (uint32_t i = 0; i < entry_count(sample); i++)
		if ((int64_t)sample->entries[i].from < 0)
			return true;
	return false;
}

static bool same_branches(const struct lbr_sample *a, const struct lbr_sample *b)
{
	for (uint32_t i = 0; i < MIN(entry_count(a), entry_count(b)); i++)
		if (a->entries[i].from != b->entries[i].from || a->entries[i].to != b->entries[i].to)
			return false;
	return true;
}

static struct error *no_snapshots(const struct pmu *pmu, int code)
{
	struct error *absence = lbr_absence(pmu);

	if (absence)
		return absence;
	return error_fix(error_os(code, "the kernel cannot take snapshots of this CPU's LBR"), "use Linux %s or later",
			 pmu->is_amd ? "6.10" : "5.16");
}

static struct error *not_recording(const struct pmu *pmu, const char *symptom)
{
	return error_fix(error_new("the LBR can be switched on, but %s", symptom), "%s",
			 pmu->is_virtual ? "run on bare metal, or have the hypervisor pass the LBR through"
					 : "stop other users of the LBR (perf record -b, a debugger) and try again");
}

struct error *lbr_judge(const struct pmu *pmu, const struct lbr_sample samples[2], uint32_t *depth)
{
	int64_t smaller = MIN(samples[0].size, samples[1].size);

	if (smaller < 0)
		return no_snapshots(pmu, (int)-smaller);
	if (!has_kernel_branch(&samples[0]) || !has_kernel_branch(&samples[1]))
		return not_recording(pmu, "its snapshots hold no kernel branches");
	if (samples[0].cpu != samples[1].cpu)
		return error_fix(error_new("the LBR's self-test kept moving between CPUs"), "try again");
	if (same_branches(&samples[0], &samples[1]))
		return not_recording(pmu, "its snapshots hold only stale branches");
	*depth = MAX(entry_count(&samples[0]), entry_count(&samples[1]));
	return NULL;
}

static struct error *judge_size(const struct pmu *pmu, const struct lbr_sample samples[2], uint32_t *depth)
{
	if (samples[0].size < 0)
		return no_snapshots(pmu, (int)-samples[0].size);
	*depth = entry_count(&samples[0]);
	return NULL;
}

static struct error *self_test(struct host *host, const struct pmu *pmu, __typeof__(lbr_judge) *judge, uint32_t *depth)
{
	cleanup_close int jumps = feature_probe_map(BPF_MAP_TYPE_PROG_ARRAY, sizeof(int));
	cleanup_close int results =
		jumps < 0 ? jumps : feature_probe_map(BPF_MAP_TYPE_ARRAY, sizeof(struct lbr_sample));
	cleanup_close int first = results < 0 ? results : load_sampler(jumps, results);
	cleanup_close int second = first < 0 ? first : load_sampler(jumps, results);
	struct error *error = NULL;

	if (second == -EINVAL)
		return no_snapshots(pmu, ENOSYS);
	if (second < 0)
		return explain_denial(host, error_os(-second, "cannot load the LBR's self-test"));
	for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
		struct lbr_sample samples[2] = { 0 };
		int status = feature_probe_run(first, jumps, results, &samples[0]);

		error_free(error);
		if (!status)
			status = feature_probe_run(second, jumps, results, &samples[1]);
		if (status)
			return explain_denial(host, error_os(-status, "cannot run the LBR's self-test"));
		error = judge(pmu, samples, depth);
		if (!error)
			break;
	}
	return error;
}

struct error *lbr_prove(struct host *host, const struct pmu *pmu, uint32_t *depth)
{
	return self_test(host, pmu, lbr_judge, depth);
}

struct error *lbr_prove_snapshots(struct host *host, const struct pmu *pmu, uint32_t *depth)
{
	return self_test(host, pmu, judge_size, depth);
}
