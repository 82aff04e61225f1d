#include "host/bpf/feature_probe.h"

#include <errno.h>

#include "host/bpf/calls.h"
#include "host/kernel/types.h"

#define PROBE_NAME "lbrtrace_trial"

int feature_probe_load_code(enum bpf_prog_type type, const instruction_vec *code,
			    const struct bpf_prog_load_opts *options)
{
	return load_own_program(type, PROBE_NAME, code, options);
}

int feature_probe_load(enum bpf_prog_type type, struct assembler *code, const struct bpf_prog_load_opts *options)
{
	int program = asm_finish(code) ? feature_probe_load_code(type, &code->code, options) : -E2BIG;

	asm_free(code);
	return program;
}

int feature_probe_load_idle(enum bpf_prog_type type, const struct bpf_prog_load_opts *options)
{
	struct assembler code = { 0 };

	asm_return(&code, 0);
	return feature_probe_load(type, &code, options);
}

int feature_probe_load_kprobe_multi(void)
{
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = BPF_TRACE_KPROBE_MULTI);

	return feature_probe_load_idle(BPF_PROG_TYPE_KPROBE, &options);
}

int feature_probe_map(enum bpf_map_type type, uint32_t value_size)
{
	return bpf_map_create(type, PROBE_NAME, sizeof(uint32_t), value_size, 1, NULL);
}

int feature_probe_run(int program, int jumps, int results, void *value)
{
	LIBBPF_OPTS(bpf_test_run_opts, run);
	const uint32_t key = 0;

	if (bpf_map_update_elem(jumps, &key, &program, BPF_ANY) || bpf_map_update_elem(results, &key, value, BPF_ANY) ||
	    bpf_prog_test_run_opts(program, &run))
		return -errno;
	return bpf_map_lookup_elem(results, &key, value);
}

struct error *feature_probe_load_fentry(struct host *host, int *program)
{
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = BPF_TRACE_FENTRY);
	struct type_library *library;
	struct error *error = kernel_types(host, NULL, &library);

	if (error)
		return error;
	options.attach_btf_id = type_library_function(library, QUIET_FUNCTION, NULL);
	if (!options.attach_btf_id)
		return error_fix(error_new("the kernel has no " QUIET_FUNCTION " to try fentry on"),
				 "use a kernel built with CONFIG_NET");
	*program = feature_probe_load_idle(BPF_PROG_TYPE_TRACING, &options);
	if (*program >= 0)
		return NULL;
	return error_fix(error_os(-*program, "the kernel refuses fentry programs"),
			 "use a kernel built with CONFIG_BPF_JIT and CONFIG_DYNAMIC_FTRACE_WITH_DIRECT_CALLS");
}
