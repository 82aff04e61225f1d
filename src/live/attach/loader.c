#include "live/attach/loader.h"

#include <errno.h>
#include <unistd.h>

#include "base/prune.h"
#include "host/bpf/calls.h"
#include "host/user/processes.h"
#include "live/attach/links.h"

#define VERIFIER_LOG_SIZE (1 << 22)
#define VERIFIER_LOG_SHOWN 4000

struct loaded_program {
	int fd;
	enum bpf_prog_type type;
	struct buffer identity; /* of a program that can be shared */
};

static struct error *adopt_plan(struct loader *loader, struct maps *of_run, uint32_t first_id)
{
	const struct plan *plan = loader->plan;
	struct error *error = maps_open_for_hooks(&loader->maps, of_run, plan, &loader->constants);
	uint64_t *settings = loader->settings;

	vec_each (target, &plan->targets)
		(*vec_push(&loader->targets, arena_memdup(&loader->arena, *target, sizeof(**target))))->id = first_id++;
	settings[SET_SOFTWARE] = targets_log_hits(&plan->targets);
	settings[SET_TIMES_CALLS] = plan->captures.request->times_calls;
	settings[SET_STACK] = plan->captures.request->stack;
	settings[SET_USER_STACK] = plan->captures.request->user_stack;
	settings[SET_CPU_MASK] = loader->maps.cpu_mask;
	settings[SET_INTERRUPT_BITS] = loader->maps.interrupt_bits;
	settings[SET_WAKE_BYTES] = of_run->ring_size / 8;
	return error;
}

struct error *loader_open(struct loader *loader, struct commons *commons, const struct plan *plan, uint32_t first_id)
{
	uint64_t *settings = loader->settings;
	struct error *error;

	*loader = (struct loader){ commons->host, commons, plan, .maps = maps_inside(&commons->maps) };
	settings[SET_OWN_PID] = getpid();
	settings[SET_COMMAND_ONLY] = commons->maps.fds[MAP_COMMAND] >= 0;
	settings[SET_CGROUP] = commons->maps.cgroup_id;
	settings[SET_EVENT_LIMIT] = commons->event_limit;
	error = own_pid_namespace(&settings[SET_PID_NAMESPACE]);
	if (error || !plan)
		return error;
	if (target_words_ignore_tasks(&plan->request->targets)) {
		settings[SET_COMMAND_ONLY] = settings[SET_CGROUP] = false;
		settings[SET_OWN_PID] = UINT64_MAX;
		return adopt_plan(loader, &commons->maps, first_id);
	}
	generate_pid_filter(commons->tasks, &loader->pid_filter);
	error = generate_comm_filter(commons->tasks, &loader->constants, &loader->comm_filter);
	if (error)
		return error;
	if (!asm_finish(&loader->pid_filter) || !asm_finish(&loader->comm_filter))
		return error_usage("--filter-pid or --comm has too many items");
	return adopt_plan(loader, &commons->maps, first_id);
}

struct recipe loader_recipe(const struct loader *loader, enum template_id template, enum bpf_prog_type type)
{
	struct recipe recipe = { .template = template, .type = type };

	memcpy(recipe.settings, loader->settings, sizeof(recipe.settings));
	return recipe;
}

static void append_code(instruction_vec *code, const instruction_vec *more)
{
	vec_each (instruction, more)
		vec_push(code, *instruction);
}

/* Turns each call of an `enum generated`, in appended code too, into a call of a function that is appended, or into 1.
 */
static void link_generated(instruction_vec *code, const instruction_vec *const *generated)
{
	size_t starts[GENERATED_COUNT] = { 0 };

	for (size_t at = 0; at < code->count; at++) {
		uint32_t id = (uint32_t)code->items[at].imm - GENERATED_HELPER_BASE;

		if (code->items[at].code != (BPF_JMP | BPF_CALL) || code->items[at].src_reg || id >= GENERATED_COUNT)
			continue;
		if (!generated[id]->count) {
			code->items[at] = (struct bpf_insn){ .code = BPF_ALU64 | BPF_MOV, .imm = 1 };
			continue;
		}
		if (!starts[id]) {
			starts[id] = code->count;
			append_code(code, generated[id]);
		}
		code->items[at].src_reg = BPF_PSEUDO_CALL;
		code->items[at].imm = (int32_t)(starts[id] - at - 1);
	}
}

static void replace_marks(instruction_vec *code, const uint64_t *settings, const struct maps *maps)
{
	vec_each (low, code) {
		struct bpf_insn *high = low + 1;
		uint32_t mark, id = low->imm;

		if (low->code != (BPF_LD | BPF_DW) || low->src_reg)
			continue;
		mark = high->imm;
		if (mark == MARK_SETTING && id < SETTING_COUNT) {
			low->imm = (int32_t)settings[id];
			high->imm = (int32_t)(settings[id] >> 32);
		} else if ((mark == MARK_MAP || mark == MARK_DATA) && id < MAP_COUNT) {
			int fd = maps_fd(maps, id);

			/* Only code that a setting has switched off names a map that is not there. */
			low->imm = MAX(fd, 0);
			if (fd >= 0)
				low->src_reg = mark == MARK_MAP ? BPF_PSEUDO_MAP_FD : BPF_PSEUDO_MAP_VALUE;
			high->imm = 0;
		}
	}
}

/*
 * Since Linux 6.13 a program's stack may be private to the CPU. Nothing keeps a second task out of a uprobe's program
 * while the first is preempted, so they would share it. A tail call, even one that never runs, turns that off.
 */
static void refuse_private_stack(instruction_vec *code)
{
	struct assembler start = { 0 };

	asm_alu_imm(&start, BPF_MOV, BPF_REG_0, 0);
	vec_push(&start.code, { .code = BPF_JMP | BPF_JEQ | BPF_K, .dst_reg = BPF_REG_0, .off = 1 });
	asm_call(&start, BPF_FUNC_tail_call);
	vec_each (instruction, code)
		vec_push(&start.code, *instruction);
	vec_assign(code, &start.code);
	asm_free(&start);
}

static int load_code(const struct recipe *recipe, const instruction_vec *code, char *log)
{
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = recipe->attach_type,
		    .attach_btf_id = recipe->attach_btf_id, .attach_btf_obj_fd = recipe->attach_btf_fd,
		    .attach_prog_fd = recipe->attach_program_fd,
		    .prog_flags = recipe->settings[SET_MAY_SLEEP] ? BPF_F_SLEEPABLE : 0, .log_buf = log,
		    .log_level = log ? 1 : 0, .log_size = log ? VERIFIER_LOG_SIZE : 0);

	return load_own_program(recipe->type, recipe->template == TEMPLATE_ENTRY ? ENTRY_PROGRAM_NAME : "lbrtrace",
				code, &options);
}

static struct error *explain_refusal(const struct log *log, const struct recipe *recipe, const instruction_vec *code)
{
	/* The verifier says EFAULT when too many branches wait to be followed. */
	bool is_too_complex = errno == E2BIG || errno == EFAULT;
	struct error *error =
		is_too_complex
			? error_new("the BPF program is too complex for the kernel; use fewer wildcards or values")
			: error_os(errno, "the kernel refuses the BPF program");
	cleanup_free char *text = NULL;
	cleanup_close int fd = -1;

	/* From the verifier this is no matter of privileges. */
	if (error->code == EACCES)
		error->code = 0;
	if (!log->verbose)
		return error_fix(error, "-v shows the verifier's log");
	text = xcalloc(1, VERIFIER_LOG_SIZE);
	fd = load_code(recipe, code, text);
	log_debug(log, "the verifier says:");
	for (char *rest = text + strlen(text) - MIN(strlen(text), VERIFIER_LOG_SHOWN); rest && *rest;)
		log_debug(log, "  %s", strsep(&rest, "\n"));
	return error;
}

static void put_identity(struct buffer *identity, const struct recipe *recipe)
{
	put_varint(identity, recipe->template);
	put_varint(identity, recipe->type);
	put_varint(identity, recipe->attach_type);
	put_varint(identity, recipe->attach_btf_fd);
	put_bytes(identity, recipe->settings, sizeof(recipe->settings));
	put_bytes(identity, recipe->examine.code.items, recipe->examine.code.count * sizeof(struct bpf_insn));
}

static int find_equal(const struct loader *loader, const struct buffer *identity)
{
	vec_each (program, &loader->programs)
		if (program->identity.size == identity->size &&
		    !memcmp(program->identity.bytes, identity->bytes, identity->size))
			return program->fd;
	return -1;
}

struct error *loader_load_code(struct loader *loader, const struct recipe *recipe, const instruction_vec *code, int *fd)
{
	*fd = load_code(recipe, code, NULL);
	if (*fd < 0)
		return explain_refusal(loader->host->log, recipe, code);
	vec_push(&loader->programs, { .fd = *fd, .type = recipe->type });
	return NULL;
}

struct error *loader_load(struct loader *loader, struct recipe *recipe, int *fd)
{
	const instruction_vec *generated[GENERATED_COUNT] = {
		[GENERATED_PID_FILTER] = &loader->pid_filter.code,
		[GENERATED_COMM_FILTER] = &loader->comm_filter.code,
		[GENERATED_EXAMINE] = &recipe->examine.code,
		[GENERATED_READ_PACKET] = &loader->commons->templates.code[TEMPLATE_READ_PACKET],
		[GENERATED_TRACK_PACKET] = &loader->commons->templates.code[TEMPLATE_TRACK_PACKET],
	};
	cleanup_buffer struct buffer identity = { 0 };
	cleanup_vec instruction_vec code = { 0 };
	struct error *error;

	if (!asm_finish(&recipe->examine))
		return error_new("the generated code is too long");
	if (!recipe->attach_btf_id && !recipe->own_maps) {
		put_identity(&identity, recipe);
		*fd = find_equal(loader, &identity);
		if (*fd >= 0)
			return NULL;
	}
	error = maps_update_constants(&loader->maps, &loader->constants);
	if (error)
		return error;
	append_code(&code, &loader->commons->templates.code[recipe->template]);
	link_generated(&code, generated);
	replace_marks(&code, recipe->settings, recipe->own_maps ?: &loader->maps);
	prune_program(&code);
	if (recipe->settings[SET_CONTEXT] == CONTEXT_USER)
		refuse_private_stack(&code);
	error = loader_load_code(loader, recipe, &code, fd);
	if (error)
		return error;
	vec_last(&loader->programs)->identity = identity;
	identity = (struct buffer){ 0 };
	return NULL;
}

uint64_t loader_count_missed(const struct loader *loader, enum bpf_prog_type type)
{
	uint64_t missed = 0;

	vec_each (program, &loader->programs) {
		struct bpf_prog_info info = { 0 };

		if ((!type || program->type == type) && !read_bpf_info(program->fd, &info))
			missed += info.recursion_misses;
	}
	return missed;
}

void loader_close(struct loader *loader)
{
	vec_each (program, &loader->programs) {
		close(program->fd);
		buffer_free(&program->identity);
	}
	vec_free(&loader->programs);
	close_after(&loader->program_tables, 0);
	vec_free(&loader->program_tables);
	asm_free(&loader->pid_filter);
	asm_free(&loader->comm_filter);
	maps_close(&loader->maps);
	buffer_free(&loader->constants);
	vec_free(&loader->targets);
	arena_free(&loader->arena);
}
