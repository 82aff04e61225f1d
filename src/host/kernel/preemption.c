#include "host/kernel/preemption.h"

#include <bpf/btf.h>
#include <errno.h>
#include <time.h>

#include "base/text.h"
#include "host/bpf/feature_probe.h"
#include "host/host.h"
#include "host/kernel/memory.h"
#include "host/kernel/percpu.h"
#include "host/kernel/symbols.h"
#include "host/kernel/types.h"

/* The low half of the count is the same on every kernel. Its top bit is a flag on some. */
#define PREEMPTION_OFF_BITS 0xffU
#define SERVING_SOFTIRQ_BIT 0x100U
#define UPPER_BITS 0x7fff0000U
/* A real-time kernel ends a sleep in a soft interrupt, so there it takes until the next tick. */
#define NAP_NS 20000
#define NAPS_MAX 1000

static bool mode_preempts(const char *name)
{
	return !strstr(name, "none") && !strstr(name, "voluntary");
}

/* As in "none (voluntary) full". */
static bool read_mode_from_debugfs(const struct host *host, bool *preempts)
{
	cleanup_free char *line = host_line(host, "/sys/kernel/debug/sched/preempt");
	char *chosen = line ? strchr(line, '(') : NULL;

	if (!chosen)
		return false;
	chosen[strcspn(chosen, ")")] = '\0';
	*preempts = mode_preempts(chosen);
	return true;
}

/* The variable's enum has no name, and other members from one kernel to the next. */
static const char *name_of_mode(struct type_library *library, int32_t mode)
{
	const struct btf *btf = type_library_btf(library);

	for (uint32_t id = 1; id < btf__type_cnt(btf); id++) {
		const struct btf_type *type = btf__type_by_id(btf, id);

		for (int i = 0; btf_is_enum(type) && !type->name_off && i < btf_vlen(type); i++) {
			const char *name = btf__name_by_offset(btf, btf_enum(type)[i].name_off);

			if (btf_enum(type)[i].val == mode && starts_with(name, "preempt_dynamic_"))
				return name;
		}
	}
	return NULL;
}

static bool read_mode_from_memory(struct host *host, bool *preempts)
{
	static const char *const variable = "preempt_dynamic_mode";
	struct type_library *library = NULL;
	uint64_t address = 0;
	struct error *error;
	const char *name;
	int32_t mode = 0;

	if (*host->root || !kernel_look_up(&variable, 1, &address) || !address)
		return false;
	error = kernel_types(host, NULL, &library) ?: kernel_read(host, address, &mode, sizeof(mode));
	name = error ? NULL : name_of_mode(library, mode);
	error_free(error);
	if (name)
		*preempts = mode_preempts(name);
	return name;
}

bool kernel_preempts(struct host *host)
{
	cleanup_free char *build = host_line(host, "/proc/sys/kernel/version");
	bool preempts = true;

	if (build && !strstr(build, " PREEMPT"))
		return false;
	/* The command line would not tell of a later change. */
	if (!read_mode_from_debugfs(host, &preempts))
		read_mode_from_memory(host, &preempts);
	return preempts;
}

/* Sets the bits of the count in the map's value, and bit 31 to say that it has run; but not in a soft interrupt. */
static int load_count_reader(struct percpu_place count, int map)
{
	struct assembler out = { 0 };
	label_id done = asm_label(&out);

	asm_raw(&out, BPF_LD | BPF_DW, BPF_REG_1, BPF_PSEUDO_BTF_ID, 0, count.variable_id);
	asm_raw(&out, 0, 0, 0, 0, 0);
	asm_call(&out, BPF_FUNC_this_cpu_ptr);
	asm_load(&out, 4, BPF_REG_2, BPF_REG_0, (int32_t)count.offset);
	asm_jump_if_imm(&out, BPF_JSET, BPF_REG_2, SERVING_SOFTIRQ_BIT, done);
	asm_alu_imm(&out, BPF_OR, BPF_REG_2, INT32_MIN);
	asm_map_value(&out, BPF_REG_1, map, 0);
	asm_raw(&out, BPF_STX | BPF_ATOMIC | BPF_W, BPF_REG_1, BPF_REG_2, 0, BPF_OR);
	asm_bind(&out, done);
	asm_return(&out, 0);
	return feature_probe_load(BPF_PROG_TYPE_RAW_TRACEPOINT, &out, NULL);
}

/* The count that a program sees on a raw tracepoint which a sleep fires. It waits for one of the `awaited` bits. */
static struct error *count_seen_at(struct host *host, const char *tracepoint, uint32_t awaited, uint32_t *count)
{
	cleanup_close int map = -1;
	cleanup_close int program = -1;
	cleanup_close int link = -1;
	struct percpu_place place = { 0 };
	struct error *error = percpu_find(host, PERCPU_PREEMPT_COUNT, &place);
	const uint32_t key = 0;

	if (error)
		return error;
	map = feature_probe_map(BPF_MAP_TYPE_ARRAY, sizeof(*count));
	program = map < 0 ? map : load_count_reader(place, map);
	link = program < 0 ? program : bpf_raw_tracepoint_open(tracepoint, program);
	if (link < 0)
		return error_os(-link, "cannot read the preemption count at %s", tracepoint);
	for (int nap = 0; nap < NAPS_MAX; nap++) {
		nanosleep(&(struct timespec){ .tv_nsec = NAP_NS }, NULL);
		if (!bpf_map_lookup_elem(map, &key, count) && *count & awaited)
			return NULL;
	}
	return error_new("the preemption count at %s is not as expected", tracepoint);
}

bool raw_tracepoints_are_preemptible(struct host *host)
{
	uint32_t count = 0;
	struct error *error = count_seen_at(host, "sys_enter", UINT32_MAX, &count);
	bool is_preemptible = error || !(count & PREEMPTION_OFF_BITS);

	error_free(error);
	return is_preemptible;
}

/* A timer expires in a hard interrupt. Below that count some kernels keep one of disabled interrupts; above, NMIs. */
struct error *preempt_count_interrupt_bits(struct host *host, uint32_t *bits)
{
	uint32_t count = 0;
	struct error *error = count_seen_at(host, "hrtimer_expire_entry", UPPER_BITS, &count);

	if (error)
		return error;
	*bits = (UINT32_MAX << (31 - __builtin_clz(count & UPPER_BITS)) & UPPER_BITS) | SERVING_SOFTIRQ_BIT;
	return NULL;
}
