#include <ftw.h>
#include <sys/stat.h>

#include "base/text.h"
#include "host/bpf/program_selector.h"
#include "unit.h"

static void selectors_parse(void **state)
{
	static const struct {
		const char *text;
		struct program_selector expected;
	} cases[] = {
		{ "42", { SELECT_ID, "42", 42, NULL } },
		{ "42:verdict", { SELECT_ID, "42", 42, "verdict" } },
		{ "i:7", { SELECT_ID, "7", 7, NULL } },
		{ "id:010:v*", { SELECT_ID, "010", 10, "v*" } },
		{ "pid:1:f", { SELECT_PID, "1", 1, "f" } },
		{ "t:0123456789abcDEF", { SELECT_TAG, "0123456789abcDEF", 0, NULL } },
		{ "tag:0123456789012345:f", { SELECT_TAG, "0123456789012345", 0, "f" } },
		{ "p:/sys/fs/bpf/a", { SELECT_PINNED, "/sys/fs/bpf/a", 0, NULL } },
		{ "pinned:/sys/fs/bpf/a:f", { SELECT_PINNED, "/sys/fs/bpf/a", 0, "f" } },
		{ "/sys/fs/bpf/eth0:1/a", { SELECT_PINNED, "/sys/fs/bpf/eth0:1/a", 0, NULL } },
		{ "n:42", { SELECT_NAME, "42", 0, NULL } },
		{ "name:id:f", { SELECT_NAME, "id", 0, "f" } },
		{ "drop_[a-z]*:f", { SELECT_NAME, "drop_[a-z]*", 0, "f" } },
		{ "6to4", { SELECT_NAME, "6to4", 0, NULL } },
		{ "*:*", { SELECT_NAME, "*", 0, "*" } },
	};
	cleanup(arena_free) struct arena arena = { 0 };

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct program_selector selector;

		assert_ok(program_selector_parse(cases[i].text, &arena, &selector));
		assert_string_equal(selector.value, cases[i].expected.value);
		assert_int_equal(selector.kind, cases[i].expected.kind);
		assert_int_equal(selector.number, cases[i].expected.number);
		assert_true(text_equal(selector.function, cases[i].expected.function));
	}
}

static void malformed_selectors_are_usage_errors(void **state)
{
	static const char *const cases[][2] = {
		{ "", "name is missing" },
		{ "n:", "name is missing" },
		{ "p:", "path is missing" },
		{ "0", "an id is" },
		{ "id:1x", "an id is" },
		{ "id:-1", "an id is" },
		{ "4294967297", "an id is" },
		{ "99999999999999999999999", "an id is" },
		{ "pid:", "a pid is" },
		{ "t:abc", "a tag is" },
		{ "t:0123456789abcdeg", "a tag is" },
		{ "a b", "a name has" },
		{ "42:", "function name is missing" },
		{ "prog:12", "kind is unknown" },
		{ "n:a:b:c", "not a function name" },
	};
	cleanup(arena_free) struct arena arena = { 0 };

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct program_selector selector;
		struct error *error = program_selector_parse(cases[i][0], &arena, &selector);

		assert_true(error && error->usage);
		assert_error(error, cases[i][1]);
	}
}

static void make_folder(const struct host *host, const char *name)
{
	cleanup_free char *path = host_path(host, "%s", name);

	assert_int_equal(mkdir(path, 0700), 0);
}

static void make_fdinfo(const struct host *host, int fd, const char *text)
{
	cleanup_free char *path = host_path(host, "/proc/5/fdinfo/%d", fd);
	cleanup_fclose FILE *file = fopen(path, "w");

	assert_non_null(file);
	assert_true(fprintf(file, "pos:\t0\n%s", text) > 0);
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
	return remove(path);
}

static void a_process_holds_programs_and_links(void **state)
{
	char root[] = "/tmp/lbrtrace-test-XXXXXX";
	struct host host = { .root = mkdtemp(root) };
	cleanup_vec u64_vec ids = { 0 };

	assert_non_null(host.root);
	make_folder(&host, "/proc");
	make_folder(&host, "/proc/5");
	make_folder(&host, "/proc/5/fdinfo");
	make_fdinfo(&host, 0, "flags:\t02\n");
	make_fdinfo(&host, 3, "prog_type:\t6\nprog_id:\t90\n");
	make_fdinfo(&host, 4, "link_type:\txdp\nlink_id:\t2\nprog_id:\t90\n");
	make_fdinfo(&host, 5, "link_type:\ttracing\nprog_id:\t8\ntarget_obj_id:\t77\n");
	make_fdinfo(&host, 6, "map_type:\t3\nmap_id:\t4\nowner_prog_type:\t6\n");

	assert_ok(programs_held_by(&host, 5, &ids));
	assert_int_equal(ids.count, 2);
	assert_memory_equal(ids.items, ((uint64_t[]){ 8, 90 }), 2 * sizeof(uint64_t));
	assert_error(programs_held_by(&host, 6, &ids), "no process has pid 6");
	assert_int_equal(nftw(root, remove_one, 8, FTW_DEPTH), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(selectors_parse),
		cmocka_unit_test(malformed_selectors_are_usage_errors),
		cmocka_unit_test(a_process_holds_programs_and_links),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
