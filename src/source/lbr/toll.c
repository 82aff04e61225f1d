#include "source/lbr/toll.h"

#include <errno.h>

#include "analyze/path/site.h"
#include "base/text.h"
#include "host/bpf/feature_probe.h"
#include "host/kernel/types.h"
#include "host/provider.h"
#include "source/lbr/proof.h"

/* An interrupt can only add entries, so the least of these counts. */
#define ATTEMPTS 3

/* It makes the calls that a real hook makes before its snapshot. */
static int load_hook(uint32_t function, bool at_exit, int results)
{
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = at_exit ? BPF_TRACE_FEXIT : BPF_TRACE_FENTRY,
		    .attach_btf_id = function);
	struct assembler code = { 0 };

	asm_call(&code, BPF_FUNC_get_smp_processor_id);
	asm_map_value(&code, BPF_REG_6, results, 0);
	asm_address(&code, BPF_REG_1, BPF_REG_6, offsetof(struct lbr_sample, entries));
	asm_alu_imm(&code, BPF_MOV, BPF_REG_2, SNAPSHOT_MAX * BRANCH_ENTRY_SIZE);
	asm_alu_imm(&code, BPF_MOV, BPF_REG_3, 0);
	asm_call(&code, BPF_FUNC_get_branch_snapshot);
	asm_store(&code, 8, BPF_REG_6, offsetof(struct lbr_sample, size), BPF_REG_0);
	asm_return(&code, 0);
	return feature_probe_load(BPF_PROG_TYPE_TRACING, &code, &options);
}

/* The function has no condition, so under a filter the newest entry that is not the hook's comes from its caller. */
static uint32_t count_spent(struct catalog *catalog, const struct lbr_sample *sample, uint32_t depth, bool is_filtered)
{
	for (uint32_t i = 0; i < MIN(MAX(sample->size, 0) / BRANCH_ENTRY_SIZE, depth); i++) {
		struct site from = site_at(catalog, sample->entries[i].from);

		if (from.symbol && text_equal(from.symbol->name, QUIET_FUNCTION))
			return i + 1;
		if (is_filtered && !site_in_tracer(&from) &&
		    (!site_serves_hooks(&from) || site_releases_for_hooks(&from)))
			return i;
	}
	return depth;
}

struct error *lbr_measure_toll(struct host *host, const struct lbr_setup *setup, bool at_exit, uint32_t *spent)
{
	struct type_library *library;
	struct error *error = kernel_types(host, NULL, &library);
	cleanup_close int results = feature_probe_map(BPF_MAP_TYPE_ARRAY, sizeof(struct lbr_sample));
	cleanup_close int hook = error || results < 0 ? -1
						      : load_hook(type_library_function(library, QUIET_FUNCTION, NULL),
								  at_exit, results);
	cleanup_close int link = error || hook < 0 ? -1 : bpf_raw_tracepoint_open(NULL, hook);
	const uint32_t key = 0;

	*spent = setup->depth;
	for (int attempt = 0; !error && attempt < ATTEMPTS; attempt++) {
		LIBBPF_OPTS(bpf_test_run_opts, run);
		struct lbr_sample sample;

		if (link < 0 || bpf_prog_test_run_opts(hook, &run) || bpf_map_lookup_elem(results, &key, &sample))
			return error_os(errno, "cannot measure what a hook takes of the LBR");
		*spent = MIN(*spent, count_spent(host_catalog(host), &sample, setup->depth,
						 setup->recorded.kinds != BRANCH_ALL));
	}
	return error;
}
