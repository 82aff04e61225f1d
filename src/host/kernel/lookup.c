#include "host/kernel/lookup.h"

#include <errno.h>

#include "host/bpf/calls.h"
#include "host/perf_events.h"

#define NAME_ROOM 256
/* Dozens of sysfs attributes have a function of this name. */
#define COMMON_NAME "name_show"

struct question {
	int64_t status;
	uint64_t address;
	char name[NAME_ROOM];
};

static int load_asker(int map)
{
	LIBBPF_OPTS(bpf_prog_load_opts, options, .prog_flags = BPF_F_SLEEPABLE);
	cleanup(asm_free) struct assembler out = { 0 };

	asm_map_value(&out, BPF_REG_6, map, 0);
	asm_address(&out, BPF_REG_1, BPF_REG_6, offsetof(struct question, name));
	asm_constant(&out, BPF_REG_2, NAME_ROOM);
	asm_constant(&out, BPF_REG_3, 0);
	asm_address(&out, BPF_REG_4, BPF_REG_6, offsetof(struct question, address));
	asm_call(&out, BPF_FUNC_kallsyms_lookup_name);
	asm_store(&out, 8, BPF_REG_6, offsetof(struct question, status), BPF_REG_0);
	asm_return(&out, 0);
	return load_own_program(BPF_PROG_TYPE_SYSCALL, "lbrtrace_lookup", &out.code, &options);
}

bool kernel_look_up(const char *const *names, size_t count, uint64_t *addresses)
{
	cleanup_close int map = bpf_map_create(BPF_MAP_TYPE_ARRAY, "lbrtrace_lookup", sizeof(uint32_t),
					       sizeof(struct question), 1, NULL);
	cleanup_close int program = map < 0 ? -1 : load_asker(map);

	for (size_t i = 0; i < count; i++) {
		LIBBPF_OPTS(bpf_test_run_opts, run);
		struct question question = { 0 };
		uint32_t key = 0;

		if (program < 0 || snprintf(question.name, NAME_ROOM, "%s", names[i]) >= NAME_ROOM ||
		    bpf_map_update_elem(map, &key, &question, BPF_ANY) || bpf_prog_test_run_opts(program, &run) ||
		    bpf_map_lookup_elem(map, &key, &question) || (question.status && question.status != -ENOENT))
			return false;
		addresses[i] = question.address;
	}
	return true;
}

/* The kernel checks the name of a kprobe first. One byte into a function it then refuses the place, so none is made. */
static int refusal_of_kprobe(uint32_t pmu, const char *name)
{
	struct perf_event_attr event = {
		.type = pmu, .disabled = true, .kprobe_func = (uintptr_t)name, .probe_offset = 1
	};
	cleanup_close int fd = perf_open(&event, 0, -1);

	return fd < 0 ? errno : 0;
}

bool kernel_name_is_unique(const struct host *host, const char *name)
{
	uint32_t pmu;

	/* Older kernels do not check, which a name that is sure to be ambiguous shows. */
	return pmu_type(host, "kprobe", &pmu) && refusal_of_kprobe(pmu, name) == EILSEQ &&
	       refusal_of_kprobe(pmu, COMMON_NAME) == EADDRNOTAVAIL;
}
