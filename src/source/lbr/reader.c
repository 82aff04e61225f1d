#include "source/lbr/reader.h"

#include <errno.h>
#include <sched.h>
#include <string.h>

#include "host/bpf/feature_probe.h"
#include "host/features.h"

struct result {
	int64_t size;	/* from bpf_get_branch_snapshot */
	int64_t status; /* from bpf_perf_event_read, which fails for a pinned event that is off the PMU */
	struct perf_branch_entry entries[SNAPSHOT_MAX];
};

static int load_program(int results, int events)
{
	struct assembler code = { 0 };

	asm_map_value(&code, BPF_REG_6, results, 0);
	asm_address(&code, BPF_REG_1, BPF_REG_6, offsetof(struct result, entries));
	asm_alu_imm(&code, BPF_MOV, BPF_REG_2, SNAPSHOT_MAX * BRANCH_ENTRY_SIZE);
	asm_alu_imm(&code, BPF_MOV, BPF_REG_3, 0);
	asm_call(&code, BPF_FUNC_get_branch_snapshot);
	asm_store(&code, 8, BPF_REG_6, offsetof(struct result, size), BPF_REG_0);

	asm_map(&code, BPF_REG_1, events);
	asm_constant(&code, BPF_REG_2, BPF_F_CURRENT_CPU);
	asm_call(&code, BPF_FUNC_perf_event_read);
	asm_store(&code, 8, BPF_REG_6, offsetof(struct result, status), BPF_REG_0);
	asm_return(&code, 0);
	return feature_probe_load(BPF_PROG_TYPE_RAW_TRACEPOINT, &code, NULL);
}

struct error *lbr_reader_open(struct lbr_reader *reader, const struct lbr_hold *hold)
{
	int results = feature_probe_map(BPF_MAP_TYPE_ARRAY, sizeof(struct result));

	*reader = (struct lbr_reader){ hold, results, results < 0 ? results : load_program(results, hold->events) };
	if (reader->program < 0)
		return explain_denial(hold->host, error_os(-reader->program, "cannot load the LBR's reader"));
	return NULL;
}

static const char *loss_of(const struct lbr_hold *hold, uint32_t cpu, const struct result *result)
{
	if (result->size < 0)
		return "the kernel gives no snapshot";
	if (result->status >= 0)
		return NULL;
	if (lbr_is_taken(&hold->setting.request, cpu))
		return "another perf user has it with a different filter, or has every counter";
	if (result->status == -ENOENT)
		return "it was offline when the LBR was switched on";
	return "its event was stopped, as when the CPU goes offline and comes back";
}

struct error *lbr_reader_read(const struct lbr_reader *reader, uint32_t cpu, struct lbr_reading *reading)
{
	LIBBPF_OPTS(bpf_test_run_opts, run, .flags = BPF_F_TEST_RUN_ON_CPU, .cpu = cpu);
	const uint32_t key = 0;
	struct result result;

	*reading = (struct lbr_reading){ .cpu = cpu, .by_interrupt = sched_getcpu() != (int)cpu };
	if (bpf_prog_test_run_opts(reader->program, &run) || bpf_map_lookup_elem(reader->results, &key, &result))
		return explain_denial(reader->hold->host, error_os(errno, "cannot read the LBR of CPU %u", cpu));
	reading->loss = loss_of(reader->hold, cpu, &result);
	reading->depth = MIN(MAX(result.size, 0) / BRANCH_ENTRY_SIZE, SNAPSHOT_MAX);
	memcpy(reading->entries, result.entries, sizeof(result.entries));
	return NULL;
}

void lbr_reader_close(struct lbr_reader *reader)
{
	close_indirect(&reader->program);
	close_indirect(&reader->results);
}

void lbr_leave_cpu(uint32_t cpu)
{
	cpu_set_t others;

	memset(&others, 0xff, sizeof(others));
	CPU_CLR(cpu, &others);
	(void)sched_setaffinity(0, sizeof(others), &others);
}
