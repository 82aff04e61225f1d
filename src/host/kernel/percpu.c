#include "host/kernel/percpu.h"

#include <bpf/btf.h>
#include <errno.h>

#include "host/bpf/calls.h"
#include "host/kernel/types.h"

/* The first row that fits the kernel counts. */
static const struct {
	enum percpu_value value;
	const char *variable, *member;
} homes[] = {
	{ PERCPU_PREEMPT_COUNT, "__preempt_count", NULL },
	{ PERCPU_PREEMPT_COUNT, "pcpu_hot", "preempt_count" },
	{ PERCPU_BPF_BUSY, "bpf_prog_active", NULL },
	{ PERCPU_PINNED_TASKS, "runqueues", "nr_pinned" },
};

static const char *const descriptions[] = {
	[PERCPU_PREEMPT_COUNT] = "the preemption count",
	[PERCPU_BPF_BUSY] = "the count of running BPF programs",
	[PERCPU_PINNED_TASKS] = "the count of pinned tasks",
};

static bool find_variable(struct type_library *library, const char *variable, const char *member_name,
			  struct percpu_place *place)
{
	const struct btf *btf = type_library_btf(library);
	int32_t id = btf__find_by_name_kind(btf, variable, BTF_KIND_VAR);
	struct member member = { 0 };

	if (id <= 0)
		return false;
	if (member_name &&
	    !type_find_member(type_library_get(library, btf__type_by_id(btf, id)->type), member_name, &member))
		return false;
	*place = (struct percpu_place){ id, member.bit_offset / 8 };
	return true;
}

struct error *percpu_find(struct host *host, enum percpu_value value, struct percpu_place *place)
{
	struct type_library *library;
	struct error *error = kernel_types(host, NULL, &library);

	if (error)
		return error;
	for (size_t i = 0; i < COUNT_OF(homes); i++)
		if (homes[i].value == value && find_variable(library, homes[i].variable, homes[i].member, place))
			return NULL;
	return error_new("the kernel's BTF does not describe %s", descriptions[value]);
}

/* Stores the address of the variable on the CPU that its argument names. */
static int load_locator(int32_t variable_id, int map)
{
	cleanup(asm_free) struct assembler out = { 0 };

	asm_load(&out, 8, BPF_REG_2, BPF_REG_1, 0);
	asm_raw(&out, BPF_LD | BPF_DW, BPF_REG_1, BPF_PSEUDO_BTF_ID, 0, variable_id);
	asm_raw(&out, 0, 0, 0, 0, 0);
	asm_call(&out, BPF_FUNC_per_cpu_ptr);
	asm_map_value(&out, BPF_REG_1, map, 0);
	asm_store(&out, 8, BPF_REG_1, 0, BPF_REG_0);
	asm_return(&out, 0);
	return load_own_program(BPF_PROG_TYPE_RAW_TRACEPOINT, "lbrtrace_percpu", &out.code, NULL);
}

struct error *percpu_addresses(struct host *host, enum percpu_value value, uint64_t *addresses, uint32_t cpu_count)
{
	cleanup_close int map = -1;
	cleanup_close int program = -1;
	struct percpu_place place = { 0 };
	struct error *error = percpu_find(host, value, &place);
	uint32_t key = 0;

	if (error)
		return error;
	map = bpf_map_create(BPF_MAP_TYPE_ARRAY, "lbrtrace_percpu", sizeof(key), sizeof(*addresses), 1, NULL);
	program = map < 0 ? -1 : load_locator(place.variable_id, map);
	for (uint64_t cpu = 0; cpu < cpu_count; cpu++) {
		LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &cpu, .ctx_size_in = sizeof(cpu));

		if (program < 0 || bpf_prog_test_run_opts(program, &run) ||
		    bpf_map_lookup_elem(map, &key, &addresses[cpu]))
			return error_os(errno, "cannot locate %s", descriptions[value]);
		addresses[cpu] += addresses[cpu] ? place.offset : 0;
	}
	return NULL;
}
