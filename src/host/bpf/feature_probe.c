#include "host/bpf/feature_probe.h"

#include <bpf/btf.h>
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

/* Just above the kernel's limit of 33: the program stops itself where the kernel fails to. */
#define ROUNDS_MAX 40
/* The main function is a call and an exit. */
#define SUBPROGRAM_START 2

struct looper {
	struct btf *btf;
	int jumps, rounds, program;
	uint32_t subprogram_id;
};

static void looper_close(struct looper *looper)
{
	close_indirect(&looper->program);
	close_indirect(&looper->rounds);
	close_indirect(&looper->jumps);
	btf__free(looper->btf);
}

static void emit_subprogram(struct assembler *code, const struct looper *looper)
{
	label_id done = asm_label(code);

	asm_map_value(code, BPF_REG_2, looper->rounds, 0);
	asm_load(code, 4, BPF_REG_3, BPF_REG_2, 0);
	asm_alu_imm(code, BPF_ADD, BPF_REG_3, 1);
	asm_store(code, 4, BPF_REG_2, 0, BPF_REG_3);
	asm_jump_if_imm(code, BPF_JGE, BPF_REG_3, ROUNDS_MAX, done);
	asm_map(code, BPF_REG_2, looper->jumps);
	asm_alu_imm(code, BPF_MOV, BPF_REG_3, 0);
	asm_call(code, BPF_FUNC_tail_call);
	asm_bind(code, done);
	asm_return(code, 0);
}

/* Describes both functions as `int f(void *context)`; a trampoline needs BTF to find its place. */
static int describe_functions(struct looper *looper, struct bpf_func_info functions[2])
{
	struct btf *btf = looper->btf = btf__new_empty();
	int pointer, prototype;

	if (!btf)
		return -ENOMEM;
	pointer = btf__add_ptr(btf, 0);
	prototype = btf__add_func_proto(btf, btf__add_int(btf, "int", 4, BTF_INT_SIGNED));
	btf__add_func_param(btf, "context", pointer);
	functions[0] = (struct bpf_func_info){ 0, btf__add_func(btf, "lbrtrace_trial", BTF_FUNC_STATIC, prototype) };
	looper->subprogram_id = btf__add_func(btf, "lbrtrace_round", BTF_FUNC_STATIC, prototype);
	functions[1] = (struct bpf_func_info){ SUBPROGRAM_START, looper->subprogram_id };
	return btf__load_into_kernel(btf);
}

static int looper_load(struct looper *looper)
{
	struct bpf_func_info functions[2];
	LIBBPF_OPTS(bpf_prog_load_opts, options, .func_info = functions, .func_info_cnt = COUNT_OF(functions),
		    .func_info_rec_size = sizeof(functions[0]));
	cleanup(asm_free) struct assembler subprogram = { 0 };
	cleanup_vec instruction_vec code = { 0 };
	int status = describe_functions(looper, functions);

	looper->jumps = feature_probe_map(BPF_MAP_TYPE_PROG_ARRAY, sizeof(int));
	looper->rounds = feature_probe_map(BPF_MAP_TYPE_ARRAY, sizeof(uint32_t));
	if (status || looper->jumps < 0 || looper->rounds < 0)
		return status ?: MIN(looper->jumps, looper->rounds);
	emit_subprogram(&subprogram, looper);
	if (!asm_finish(&subprogram))
		return -E2BIG;
	vec_push(&code, (struct bpf_insn){ .code = BPF_JMP | BPF_CALL, .src_reg = BPF_PSEUDO_CALL, .imm = 1 });
	vec_push(&code, (struct bpf_insn){ .code = BPF_JMP | BPF_EXIT });
	vec_each (instruction, &subprogram.code)
		vec_push(&code, *instruction);
	options.prog_btf_fd = btf__fd(looper->btf);
	looper->program = feature_probe_load_code(BPF_PROG_TYPE_RAW_TRACEPOINT, &code, &options);
	return MIN(looper->program, 0);
}

static int run_traced(const struct looper *looper, uint32_t *rounds)
{
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = BPF_TRACE_FEXIT,
		    .attach_prog_fd = looper->program, .attach_btf_id = looper->subprogram_id);
	cleanup_close int tracer = feature_probe_load_idle(BPF_PROG_TYPE_TRACING, &options);
	cleanup_close int link = tracer < 0 ? tracer : bpf_raw_tracepoint_open(NULL, tracer);

	return link < 0 ? link : feature_probe_run(looper->program, looper->jumps, looper->rounds, rounds);
}

struct error *feature_probe_tail_call_count(void)
{
	cleanup(looper_close) struct looper looper = { .jumps = -1, .rounds = -1, .program = -1 };
	uint32_t plain = 0, traced = 0;
	int status = looper_load(&looper);
	struct error *error;

	if (!status)
		status = feature_probe_run(looper.program, looper.jumps, looper.rounds, &plain);
	if (!status)
		status = run_traced(&looper, &traced);
	if (status)
		error = error_os(-status, "cannot tell whether this kernel's trampolines keep the tail-call count");
	else if (traced != plain || plain >= ROUNDS_MAX)
		error = error_new("this kernel's trampolines lose the tail-call count, so a traced program could loop");
	else
		return NULL;
	return error_fix(error, "use a kernel with the fix \"bpf, x64: Fix tailcall infinite loop\", as Linux 6.7 has");
}
