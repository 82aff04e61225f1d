#include "doctor/self_test_code.h"

#include <errno.h>

#include "arch/arch.h"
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
		const char *name = i == PART_READER && shape->reads ? "reader" : "leaf";

		vec_push(&path->functions, { i ? name : shape->name, symbol->start, symbol->size, bytes });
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

/* Follows the JITed code of a known function from its entry to its snapshot or its end. */

#define INSTRUCTIONS_MAX 100000

/* A retpoline is left by a return, and other thunks by an indirect jump. */
#define THUNK_EXITS (BRANCH_BIT(BRANCH_RETURN) | BRANCH_BIT(BRANCH_IND_JMP))

struct walk {
	struct known_path *path;
	uint64_t at; /* 0 at the end */
	uint64_t tail_target;
	/* Of the call that it is in, if any: the known functions call no deeper. */
	uint64_t return_address;
	size_t call;
};

const struct known_function *known_function_at(const struct known_path *path, uint64_t address)
{
	vec_each (function, &path->functions)
		if (address - function->start < function->size)
			return function;
	return NULL;
}

/* Gives its bytes, or NULL. */
static const uint8_t *decode(const struct known_path *path, uint64_t address, struct instruction *instruction)
{
	const struct known_function *function = known_function_at(path, address);
	const uint8_t *bytes;

	if (!function)
		return NULL;
	bytes = function->code + (address - function->start);
	return instruction_decode(bytes, function->start + function->size - address, address, instruction) ? bytes
													   : NULL;
}

static struct known_branch *add(struct walk *walk, uint64_t from, uint64_t to, enum branch_kind kind)
{
	walk->at = to;
	return vec_push(&walk->path->branches, { from, to, to, kind, BRANCH_BIT(kind), false });
}

static uint64_t first_branch(const struct known_path *path, uint64_t address)
{
	struct instruction instruction;

	while (decode(path, address, &instruction) && instruction.flow == FLOW_PLAIN)
		address += instruction.size;
	return address;
}

/* A return or the tail call, by the instruction itself or by a jump to a thunk. */
static void leave(struct walk *walk, const struct instruction *instruction)
{
	const bool by_thunk = instruction->flow == FLOW_REL_JMP;
	const uint64_t from = by_thunk ? ELSEWHERE : instruction->address;

	if (by_thunk)
		add(walk, instruction->address, instruction->target, BRANCH_REL_JMP)->kind = BRANCH_UNKNOWN;
	if (walk->return_address) {
		walk->path->branches.items[walk->call].is_open = false;
		add(walk, from, walk->return_address, BRANCH_RETURN);
		walk->return_address = 0;
	} else if (walk->tail_target) {
		struct known_branch *jump = add(walk, from, walk->tail_target, BRANCH_IND_JMP);

		jump->to_last = first_branch(walk->path, walk->tail_target);
		jump->recorded_as |= by_thunk ? THUNK_EXITS : 0;
		walk->tail_target = 0;
	} else if (by_thunk) {
		walk->at = 0;
	} else {
		add(walk, from, ELSEWHERE, BRANCH_RETURN);
	}
}

/* The only call that leaves the known code takes the snapshot. */
static void call(struct walk *walk, const struct instruction *instruction)
{
	walk->call = walk->path->branches.count;
	walk->return_address = instruction_end(instruction);
	add(walk, instruction->address, instruction->target, BRANCH_REL_CALL)->is_open = true;
	if (!known_function_at(walk->path, instruction->target))
		walk->at = 0;
}

static bool advance(struct walk *walk)
{
	struct instruction instruction;
	const uint8_t *bytes = decode(walk->path, walk->at, &instruction);
	uint8_t condition;

	if (!bytes)
		return false;
	switch (instruction.flow) {
	case FLOW_PLAIN:
		walk->at += instruction.size;
		return true;
	case FLOW_JCC:
		/* Only this condition holds. The others are the function's own and the JIT's checks for errors. */
		if (arch.branch_condition(bytes, &instruction, &condition) && condition == arch.not_less_code)
			add(walk, instruction.address, instruction.target, BRANCH_JCC);
		else
			walk->at += instruction.size;
		return true;
	case FLOW_REL_CALL:
		call(walk, &instruction);
		return true;
	case FLOW_REL_JMP:
		if (known_function_at(walk->path, instruction.target))
			add(walk, instruction.address, instruction.target, BRANCH_REL_JMP);
		else
			leave(walk, &instruction);
		return true;
	case FLOW_RETURN:
	case FLOW_IND_JMP:
		leave(walk, &instruction);
		return true;
	default:
		return false;
	}
}

struct error *known_path_follow(struct known_path *path, uint64_t tail_target)
{
	const struct known_function *first = &path->functions.items[0];
	struct walk walk = { .path = path, .tail_target = tail_target };
	uint32_t kinds = 0;

	add(&walk, ELSEWHERE, first->start, BRANCH_IND_CALL)->recorded_as |= THUNK_EXITS;
	for (int count = 0; walk.at && count < INSTRUCTIONS_MAX && advance(&walk);)
		count++;
	vec_each (branch, &path->branches)
		kinds |= BRANCH_BIT(branch->kind);
	if (walk.at || path->shows & ~kinds)
		return error_fix(error_new("cannot follow this kernel's JITed code of '%s' beyond its branch %zu",
					   first->name, path->branches.count),
				 "report this as a bug in lbrtrace");
	return NULL;
}
