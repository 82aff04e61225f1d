/* The parts of host/ that need a real kernel. Runs as root in a guest; it loads programs and attaches none. */
#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/assembler.h"
#include "base/file.h"
#include "base/prune.h"
#include "host/bpf/programs.h"
#include "host/kernel/memory.h"
#include "host/kernel/symbol_iterator.h"
#include "host/kernel/symbols.h"
#include "unit.h"

#define cleanup_host cleanup(host_close)
#define LONG_NAME "a_name_longer_than_the_kernel_keeps"

static int load(const char *name, struct assembler *out, struct bpf_prog_load_opts *options)
{
	int fd;

	assert_true(asm_finish(out));
	fd = bpf_prog_load(BPF_PROG_TYPE_XDP, name, "GPL", out->code.items, out->code.count, options);
	asm_free(out);
	assert_true(fd >= 0);
	return fd;
}

static int load_plain(const char *name)
{
	struct assembler out = { 0 };

	asm_return(&out, XDP_PASS);
	return load(name, &out, NULL);
}

/* LONG_NAME, at line 10 of a.c, calls helper(), which has lines 3 and 4 and ends in line 0. */
static int load_with_btf(void)
{
	struct btf *btf = btf__new_empty();
	int integer = btf__add_int(btf, "int", 4, BTF_INT_SIGNED), prototype = btf__add_func_proto(btf, integer);
	int file = btf__add_str(btf, "a.c"), fd;
	const struct bpf_func_info functions[] = {
		{ 0, btf__add_func(btf, LONG_NAME, BTF_FUNC_STATIC, prototype) },
		{ 2, btf__add_func(btf, "helper", BTF_FUNC_STATIC, prototype) },
	};
	const struct bpf_line_info lines[] = {
		{ 0, file, btf__add_str(btf, "\treturn helper(); \r"), 10 << 10 | 9 },
		{ 2, file, btf__add_str(btf, "int verdict = XDP_PASS;"), 3 << 10 },
		{ 3, file, btf__add_str(btf, "return verdict;"), 4 << 10 },
		{ 4, file, 0, 0 },
	};
	LIBBPF_OPTS(bpf_prog_load_opts, options, .func_info = functions, .func_info_cnt = COUNT_OF(functions),
		    .func_info_rec_size = sizeof(*functions), .line_info = lines, .line_info_cnt = COUNT_OF(lines),
		    .line_info_rec_size = sizeof(*lines));
	struct assembler out = { 0 };

	assert_int_equal(btf__load_into_kernel(btf), 0);
	options.prog_btf_fd = btf__fd(btf);
	asm_raw(&out, BPF_JMP | BPF_CALL, 0, BPF_PSEUDO_CALL, 0, 1);
	asm_exit(&out);
	asm_constant(&out, BPF_REG_1, 0);
	asm_return(&out, XDP_PASS);
	/* asm_finish() follows no calls, and would drop the subprogram. */
	fd = bpf_prog_load(BPF_PROG_TYPE_XDP, LONG_NAME, "GPL", out.code.items, out.code.count, &options);
	asm_free(&out);
	btf__free(btf);
	assert_true(fd >= 0);
	return fd;
}

static const struct program_function *select_one(struct host *host, const char *selector)
{
	cleanup_vec program_function_vec found = { 0 };

	assert_ok(programs_select(host, selector, &found));
	assert_int_equal(found.count, 1);
	return found.items[0];
}

static void assert_no_match(struct host *host, const char *selector, const char *part)
{
	cleanup_vec program_function_vec found = { 0 };

	assert_error(programs_select(host, selector, &found), part);
}

/* The oracle is the kernel's BTF, which sysfs serves from this very memory. */
static void reads_match_sysfs(void **state)
{
	enum {
		COUNT = 300,
		HOLE = 257
	};
	static const size_t sizes[] = { 16, 65 };
	cleanup_host struct host host = { .root = "" };
	cleanup_buffer struct buffer expected = { 0 };
	const uint64_t start = kernel_symbol_address(&host, NULL, "__start_BTF");
	uint8_t bytes[40001];
	uint64_t addresses[COUNT];
	bool readable[COUNT];

	assert_ok(file_read("/sys/kernel/btf/vmlinux", &expected));
	assert_ok(kernel_read(&host, start + 3, bytes, sizeof(bytes)));
	assert_memory_equal(bytes, expected.bytes + 3, sizeof(bytes));
	assert_error(kernel_read(&host, 8, bytes, 4), "not all mapped");

	for (size_t i = 0; i < COUNT; i++)
		addresses[i] = i == HOLE ? 8 : start + i * 7;
	for (const size_t *size = sizes; size < sizes + COUNT_OF(sizes); size++) {
		assert_ok(kernel_read_many(&host, addresses, COUNT, *size, bytes, readable));
		for (size_t i = 0; i < COUNT; i++) {
			assert_int_equal(readable[i], i != HOLE);
			assert_memory_equal(bytes + i * *size, i == HOLE ? (char[65]){ 0 } : expected.bytes + i * 7,
					    *size);
		}
	}
}

static void selectors_find_programs(void **state)
{
	cleanup_host struct host host = { .root = "" };
	cleanup_close int described = load_with_btf(), plain = load_plain("another_long_name_without_btf");
	cleanup_close int own = load_plain("lbrtrace_own");
	const struct program *program = select_one(&host, LONG_NAME)->program;
	cleanup_free char *id = xasprintf("%" PRIu32 ":h*", program->id), *tag = xasprintf("t:%s", program->tag);
	cleanup_free char *pid = xasprintf("pid:%d:helper", getpid());

	assert_string_equal(program->name, LONG_NAME);
	assert_ptr_equal(select_one(&host, "n:a_name_longer_t"), &program->functions[0]);
	assert_ptr_equal(select_one(&host, "n:*kernel_keeps"), &program->functions[0]);
	assert_ptr_equal(select_one(&host, tag), &program->functions[0]);
	assert_ptr_equal(select_one(&host, id), &program->functions[1]);
	assert_ptr_equal(select_one(&host, pid), &program->functions[1]);
	assert_null(select_one(&host, "another_long_name_without_btf")->prototype);
	assert_string_equal(select_one(&host, "lbrtrace_own")->symbol.name, "lbrtrace_own");

	assert_no_match(&host, "lbr*", "no loaded BPF program matches");
	assert_no_match(&host, LONG_NAME "2", "did you mean " LONG_NAME "?");
	assert_no_match(&host, "helper", LONG_NAME ":helper");
	assert_no_match(&host, LONG_NAME ":helpr", "did you mean helper?");
}

static void lines_outlive_the_program(void **state)
{
	cleanup_host struct host host = { .root = "" };
	int fd = load_with_btf();
	const struct program_function *helper = select_one(&host, LONG_NAME ":helper");
	const struct program_function *caller = helper->program->functions;
	const uint64_t start = helper->symbol.start, end = start + helper->symbol.size;
	struct source_line line;

	close(fd);
	assert_error(program_open(helper->program, &fd), "has been unloaded");
	assert_ptr_equal(program_function_at(&host, start), helper);
	assert_ptr_equal(program_function_at(&host, end - 1), helper);
	assert_null(program_function_at(&host, end));
	assert_int_equal(helper->prototype->target->kind, TYPE_INT);

	assert_true(program_line_at(helper, start, &line));
	assert_int_equal(line.line, 3);
	assert_true(program_line_at(helper, end - 1, &line));
	assert_int_equal(line.line, 4);
	assert_false(program_line_at(helper, end, &line));
	assert_true(program_line_at(caller, caller->symbol.start, &line));
	assert_string_equal(line.file, "a.c");
	assert_string_equal(line.text, "return helper();");
	assert_int_equal(line.column, 9);
}

static int load_tail_caller(const char *name, int map_fd, bool dead_code)
{
	struct assembler out = { 0 };
	label_id skip = asm_label(&out);

	asm_map(&out, BPF_REG_2, map_fd);
	asm_constant(&out, BPF_REG_3, 2);
	asm_jump_if_imm(&out, dead_code ? BPF_JEQ : BPF_JNE, BPF_REG_3, 2, skip);
	asm_call(&out, BPF_FUNC_tail_call);
	asm_bind(&out, skip);
	asm_return(&out, XDP_PASS);
	return load(name, &out, NULL);
}

static void tail_calls_are_seen_from_both_ends(void **state)
{
	cleanup_host struct host host = { .root = "" };
	cleanup_close int map_fd = bpf_map_create(BPF_MAP_TYPE_PROG_ARRAY, "jumps", 4, 4, 3, NULL);
	cleanup_close int caller_fd = load_tail_caller("caller", map_fd, false);
	cleanup_close int never_fd = load_tail_caller("never", map_fd, true), target_fd = load_plain("target");
	const struct program *caller = select_one(&host, "caller")->program;
	const struct program *target = select_one(&host, "target")->program;
	uint32_t slot = 2, id;

	assert_int_equal(bpf_map_update_elem(map_fd, &slot, &target_fd, BPF_ANY), 0);
	assert_true(caller->makes_tail_calls);
	assert_false(target->makes_tail_calls);
	assert_false(select_one(&host, "never")->program->makes_tail_calls);
	assert_true(program_is_tail_called(&host, target));
	assert_false(program_is_tail_called(&host, caller));
	assert_int_equal(bpf_map_lookup_elem(map_fd, &slot, &id), 0);
	assert_int_equal(id, target->id);
}

static void the_iterator_gives_the_functions_of_proc_kallsyms(void **state)
{
	cleanup_host struct host host = { .root = "" };
	cleanup_buffer struct buffer text = { 0 };
	struct kallsyms iterated, parsed;

	assert_true(symbols_iterate(&host, true, &iterated));
	assert_null(file_read("/proc/kallsyms", &text));
	kallsyms_parse(&text, true, &parsed);
	assert_int_equal(iterated.functions.count, parsed.functions.count);
	assert_non_null(vec_last(&parsed.functions)->module);
	for (size_t i = 0; i < parsed.functions.count; i++) {
		const struct symbol *ours = &iterated.functions.items[i], *theirs = &parsed.functions.items[i];

		assert_string_equal(ours->name, theirs->name);
		assert_string_equal(ours->module ?: "", theirs->module ?: "");
		assert_int_equal(ours->start, theirs->start);
	}
	kallsyms_free(&iterated);
	kallsyms_free(&parsed);
}

#define DRAW(choices) ((choices)[random() % COUNT_OF(choices)])

/* R6 starts as the argument and the other three as constants. Jumps go forward, to any later step. */
static void draw_program(struct assembler *out)
{
	static const uint8_t operations[] = { BPF_MOV, BPF_MOV, BPF_ADD, BPF_SUB, BPF_AND, BPF_OR, BPF_XOR, BPF_MUL };
	static const uint8_t conditions[] = { BPF_JEQ,	BPF_JNE,  BPF_JGT,  BPF_JGE,  BPF_JLT, BPF_JLE,
					      BPF_JSET, BPF_JSGT, BPF_JSGE, BPF_JSLT, BPF_JSLE };
	static const int64_t numbers[] = { 0, 1, 2, -1, INT32_MIN, INT32_MAX, 1LL << 32, UINT32_MAX, INT64_MIN };
	static const uint8_t registers[] = { 6, 7, 8, 9 }, widths[] = { BPF_ALU, BPF_ALU64 },
			     shifts[] = { BPF_LSH, BPF_RSH, BPF_ARSH };
	label_id steps[25];

	for (size_t i = 0; i < COUNT_OF(steps); i++)
		steps[i] = asm_label(out);
	asm_load(out, 8, 6, BPF_REG_1, 0);
	for (int number = 7; number <= 9; number++)
		asm_constant(out, number, DRAW(numbers));
	for (size_t i = 0; i + 1 < COUNT_OF(steps); i++) {
		int kind = (int)(random() % 8), left = DRAW(registers), right = DRAW(registers);
		label_id later = steps[i + 1 + random() % MIN(4, COUNT_OF(steps) - i - 1)];

		asm_bind(out, steps[i]);
		if (kind == 0)
			asm_constant(out, left, DRAW(numbers));
		else if (kind == 1)
			asm_raw(out, DRAW(widths) | DRAW(shifts), left, 0, 0, (int32_t)(random() % 32));
		else if (kind == 2)
			asm_raw(out, DRAW(widths) | DRAW(operations), left, 0, 0, (int32_t)DRAW(numbers));
		else if (kind < 5)
			asm_raw(out, DRAW(widths) | DRAW(operations) | BPF_X, left, right, 0, 0);
		else if (kind == 5 && left != right)
			asm_jump_if(out, DRAW(conditions), left, right, later);
		else
			asm_jump_if_imm(out, DRAW(conditions), left, (int32_t)DRAW(numbers), later);
		if (kind >= 5 && random() % 2)
			vec_last(&out->code)->code ^= BPF_JMP ^ BPF_JMP32;
	}
	asm_bind(out, steps[COUNT_OF(steps) - 1]);
	asm_alu(out, BPF_MOV, BPF_REG_0, DRAW(registers));
	asm_alu_imm(out, BPF_RSH, BPF_REG_0, 32);
	asm_alu(out, BPF_XOR, BPF_REG_0, DRAW(registers));
	asm_exit(out);
	assert_true(asm_finish(out));
}

static uint32_t result_for(int program, uint64_t argument)
{
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &argument, .ctx_size_in = sizeof(argument));

	assert_int_equal(bpf_prog_test_run_opts(program, &run), 0);
	return run.retval;
}

/* The kernel runs both. Its verifier refuses a few of the programs that are drawn. */
static void a_pruned_program_gives_the_same_results(void **state)
{
	static const uint64_t arguments[] = { 0, 1, UINT32_MAX, 1ULL << 32, UINT64_MAX };
	size_t before = 0, after = 0, compared = 0;

	srandom(1);
	for (int round = 0; round < 200; round++) {
		cleanup(asm_free) struct assembler out = { 0 };
		cleanup_close int whole = -1;
		cleanup_close int pruned = -1;

		draw_program(&out);
		before += out.code.count;
		whole = bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, "whole", "GPL", out.code.items, out.code.count,
				      NULL);
		prune_program(&out.code);
		after += out.code.count;
		pruned = bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, "pruned", "GPL", out.code.items, out.code.count,
				       NULL);
		for (size_t i = 0; whole >= 0 && i < COUNT_OF(arguments); i++, compared++)
			assert_int_equal(result_for(pruned, arguments[i]), result_for(whole, arguments[i]));
	}
	assert_in_range(compared, 900, 1000);
	assert_in_range(after, before / 4, before * 3 / 4);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(reads_match_sysfs),
		cmocka_unit_test(selectors_find_programs),
		cmocka_unit_test(lines_outlive_the_program),
		cmocka_unit_test(tail_calls_are_seen_from_both_ends),
		cmocka_unit_test(the_iterator_gives_the_functions_of_proc_kallsyms),
		cmocka_unit_test(a_pruned_program_gives_the_same_results),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
