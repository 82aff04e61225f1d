#include "doctor/self_test_code.h"

#include <errno.h>

#include "host/bpf/calls.h"
#include "host/bpf/feature_probe.h"
#include "host/bpf/programs.h"
#include "host/features.h"

#define ROUNDS SNAPSHOT_MAX

struct state {
	int64_t zeros[2]; /* which the verifier must not know, or it would remove the branches */
	uint64_t strayed; /* set by code that is off the path */
	struct lbr_sample snapshot;
};

/* In the order in which they are linked. Until then, a call holds one of these in place of a distance. */
enum part {
	PART_MAIN,
	PART_READER,
	PART_LEAF,
	PART_COUNT,
};

struct shape {
	const char *name;
	bool has_rounds, reads, jumps;
};

static void call_part(struct assembler *out, enum part part)
{
	asm_raw(out, BPF_JMP | BPF_CALL, 0, BPF_PSEUDO_CALL, 0, part);
}

/* So BPF_JSGE is always taken, and BPF_JSLT never. known_path_follow() relies on it. */
static void compare_zeros(struct assembler *out, uint8_t condition, label_id label)
{
	asm_load(out, 8, BPF_REG_1, BPF_REG_6, offsetof(struct state, zeros[0]));
	asm_load(out, 8, BPF_REG_2, BPF_REG_6, offsetof(struct state, zeros[1]));
	asm_jump_if(out, condition, BPF_REG_1, BPF_REG_2, label);
}

static void emit_round(struct assembler *out)
{
	label_id stray = asm_label(out), jumped = asm_label(out), taken = asm_label(out);

	compare_zeros(out, BPF_JSLT, stray);
	asm_jump(out, jumped);
	asm_bind(out, stray);
	asm_store_imm(out, 8, BPF_REG_6, offsetof(struct state, strayed), 1);
	asm_bind(out, jumped);
	compare_zeros(out, BPF_JSGE, taken);
	asm_store_imm(out, 8, BPF_REG_6, offsetof(struct state, strayed), 1);
	asm_bind(out, taken);
	call_part(out, PART_LEAF);
}

static void emit_main(struct assembler *out, const struct known_code *code, const struct shape *shape)
{
	asm_map_value(out, BPF_REG_6, code->state, 0);
	if (shape->jumps) {
		asm_map(out, BPF_REG_2, code->jumps);
		asm_load(out, 4, BPF_REG_3, BPF_REG_6, offsetof(struct state, zeros));
		asm_call(out, BPF_FUNC_tail_call);
		asm_store_imm(out, 8, BPF_REG_6, offsetof(struct state, strayed), 1);
	}
	for (int round = 0; shape->has_rounds && round < ROUNDS; round++)
		emit_round(out);
	if (shape->reads)
		call_part(out, PART_READER);
	asm_return(out, 0);
}

static void emit_reader(struct assembler *out, const struct known_code *code)
{
	asm_map_value(out, BPF_REG_6, code->state, offsetof(struct state, snapshot));
	asm_address(out, BPF_REG_1, BPF_REG_6, offsetof(struct lbr_sample, entries));
	asm_alu_imm(out, BPF_MOV, BPF_REG_2, SNAPSHOT_MAX * BRANCH_ENTRY_SIZE);
	asm_alu_imm(out, BPF_MOV, BPF_REG_3, 0);
	asm_call(out, BPF_FUNC_get_branch_snapshot);
	asm_store(out, 8, BPF_REG_6, offsetof(struct lbr_sample, size), BPF_REG_0);
	asm_return(out, 0);
}

/* Frees the parts. */
static int link_and_load(struct assembler parts[PART_COUNT])
{
	cleanup_vec instruction_vec linked = { 0 };
	size_t starts[PART_COUNT];
	bool fits = true;

	for (int part = 0; part < PART_COUNT; part++) {
		starts[part] = linked.count;
		if (parts[part].code.count && !asm_finish(&parts[part]))
			fits = false;
		vec_each (instruction, &parts[part].code)
			vec_push(&linked, *instruction);
		asm_free(&parts[part]);
	}
	vec_each (call, &linked)
		if (call->code == (BPF_JMP | BPF_CALL) && call->src_reg == BPF_PSEUDO_CALL)
			call->imm = (int32_t)(starts[call->imm] - (call - linked.items) - 1);
	return fits ? feature_probe_load_code(BPF_PROG_TYPE_RAW_TRACEPOINT, &linked, NULL) : -E2BIG;
}

static int load(const struct known_code *code, const struct shape *shape)
{
	struct assembler parts[PART_COUNT] = { 0 };

	emit_main(&parts[PART_MAIN], code, shape);
	if (shape->reads)
		emit_reader(&parts[PART_READER], code);
	if (shape->has_rounds)
		asm_return(&parts[PART_LEAF], 0);
	return link_and_load(parts);
}

/* The kernel gives the code of a program's functions one after the other. */
static const uint8_t *read_jited(int fd, const struct program *program, struct arena *arena)
{
	struct bpf_prog_info info = { 0 };
	uint8_t *bytes;

	for (size_t i = 0; i < program->function_count; i++)
		info.jited_prog_len += program->functions[i].symbol.size;
	if (!program->functions[0].symbol.start)
		return NULL;
	bytes = arena_alloc(arena, info.jited_prog_len);
	info.jited_prog_insns = (uintptr_t)bytes;
	return read_bpf_info(fd, &info) || !info.jited_prog_insns ? NULL : bytes;
}

static struct error *add_program(struct known_code *code, struct host *host, const struct shape *shape,
				 struct known_path *path, int *fd)
{
	const struct program *program;
	const uint8_t *bytes;
	struct error *error;

	*fd = load(code, shape);
	if (*fd < 0)
		return explain_denial(host, error_os(-*fd, "cannot load the known function"));
	error = program_by_id(host, program_id_of(*fd), &program);
	if (error)
		return error;
	bytes = read_jited(*fd, program, &code->arena);
	if (!bytes)
		return error_fix(error_new("the kernel shows no JITed code of the known function"),
				 "run as root, with net.core.bpf_jit_enable at 1 and kernel.kptr_restrict at 0 or 1");
	for (size_t i = 0; i < program->function_count; i++) {
		const struct symbol *symbol = &program->functions[i].symbol;
		const char *name = !i ? shape->name : i == PART_READER && shape->reads ? "reader" : "leaf";

		vec_push(&path->functions, { name, symbol->start, symbol->size, bytes });
		bytes += symbol->size;
	}
	return NULL;
}

static struct error *make_path(struct known_code *code, struct host *host, const struct shape *shape,
			       struct known_path *path)
{
	static const struct shape landing = { .name = "landing", .reads = true };
	struct error *error = add_program(code, host, shape, path, &path->program);
	const size_t own_functions = path->functions.count;
	const uint32_t key = 0;

	if (error || !shape->jumps)
		return error ?: known_path_follow(path, 0);
	error = add_program(code, host, &landing, path, &code->tail_target);
	if (!error && bpf_map_update_elem(code->jumps, &key, &code->tail_target, BPF_ANY))
		error = error_os(errno, "cannot set up the known function's tail call");
	return error ?: known_path_follow(path, path->functions.items[own_functions].start);
}

struct error *known_code_open(struct known_code *code, struct host *host)
{
	static const struct shape shapes[PATH_COUNT] = {
		[PATH_ROUNDS] = { .name = "rounds", .has_rounds = true, .reads = true },
		[PATH_ENTRY] = { .name = "entry", .reads = true },
		[PATH_TAIL] = { .name = "tail", .jumps = true },
		[PATH_SAMPLED] = { .name = "sampled", .has_rounds = true },
	};
	const uint32_t direct = BRANCH_BIT(BRANCH_JCC) | BRANCH_BIT(BRANCH_REL_JMP) | BRANCH_BIT(BRANCH_REL_CALL) |
				BRANCH_BIT(BRANCH_RETURN);
	struct error *error = NULL;

	*code = (struct known_code){
		.state = feature_probe_map(BPF_MAP_TYPE_ARRAY, sizeof(struct state)),
		.jumps = feature_probe_map(BPF_MAP_TYPE_PROG_ARRAY, sizeof(int)),
		.tail_target = -1,
		.paths = { [PATH_ROUNDS] = { .program = -1, .shows = direct },
			   [PATH_ENTRY] = { .program = -1, .shows = BRANCH_BIT(BRANCH_IND_CALL) },
			   [PATH_TAIL] = { .program = -1, .shows = BRANCH_BIT(BRANCH_IND_JMP) },
			   [PATH_SAMPLED] = { .program = -1, .shows = direct } },
	};
	if (code->state < 0 || code->jumps < 0)
		return explain_denial(host, error_os(-MIN(code->state, code->jumps), "cannot make a BPF map"));
	for (int id = 0; id < PATH_COUNT && !error; id++)
		error = make_path(code, host, &shapes[id], &code->paths[id]);
	return error;
}

struct error *known_code_run(const struct known_code *code, enum known_path_id id, struct lbr_sample *snapshot)
{
	LIBBPF_OPTS(bpf_test_run_opts, run);
	const uint32_t key = 0;
	struct state state = { 0 };

	if (bpf_map_update_elem(code->state, &key, &state, BPF_ANY) ||
	    bpf_prog_test_run_opts(code->paths[id].program, &run) || bpf_map_lookup_elem(code->state, &key, &state))
		return error_os(errno, "cannot run the known function");
	if (state.strayed)
		return error_new("the known function left its path");
	if (snapshot)
		*snapshot = state.snapshot;
	return NULL;
}

void known_code_close(struct known_code *code)
{
	for (int id = 0; id < PATH_COUNT; id++) {
		close_indirect(&code->paths[id].program);
		vec_free(&code->paths[id].functions);
		vec_free(&code->paths[id].branches);
	}
	close_indirect(&code->tail_target);
	close_indirect(&code->jumps);
	close_indirect(&code->state);
	arena_free(&code->arena);
}
