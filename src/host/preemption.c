#include "host/preemption.h"

#include <bpf/btf.h>
#include <errno.h>

#include "host/bpf_calls.h"
#include "host/types.h"

/* It is a variable of its own, or on some kernels a member of pcpu_hot. */
static bool find_variable(struct type_library *library, int32_t *id, uint32_t *offset)
{
	const struct btf *btf = type_library_btf(library);
	struct member member;

	*offset = 0;
	*id = btf__find_by_name_kind(btf, "__preempt_count", BTF_KIND_VAR);
	if (*id > 0)
		return true;
	*id = btf__find_by_name_kind(btf, "pcpu_hot", BTF_KIND_VAR);
	if (*id <= 0 ||
	    !type_find_member(type_library_get(library, btf__type_by_id(btf, *id)->type), "preempt_count", &member))
		return false;
	*offset = member.bit_offset / 8;
	return true;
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

struct error *preempt_count_addresses(struct host *host, uint64_t *addresses, uint32_t cpu_count)
{
	cleanup_close int map = -1;
	cleanup_close int program = -1;
	struct type_library *library;
	struct error *error = kernel_types(host, NULL, &library);
	uint32_t offset, key = 0;
	int32_t id;

	if (error)
		return error;
	if (!find_variable(library, &id, &offset))
		return error_new("the kernel's BTF does not describe the preemption count");
	map = bpf_map_create(BPF_MAP_TYPE_ARRAY, "lbrtrace_percpu", sizeof(key), sizeof(*addresses), 1, NULL);
	program = map < 0 ? -1 : load_locator(id, map);
	for (uint64_t cpu = 0; cpu < cpu_count; cpu++) {
		LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &cpu, .ctx_size_in = sizeof(cpu));

		if (program < 0 || bpf_prog_test_run_opts(program, &run) ||
		    bpf_map_lookup_elem(map, &key, &addresses[cpu]))
			return error_os(errno, "cannot locate the preemption count");
		addresses[cpu] += addresses[cpu] ? offset : 0;
	}
	return NULL;
}
