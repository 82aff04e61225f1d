#include "base/buffer.h"
#include "host/kernel/builds.h"
#include "host/source_text.h"
#include "scratch.h"

#define TREE "root/usr/src/linux-source-6.1"

static struct buffer notices;

static void keep_notice(void *context, enum log_level level, const char *message)
{
	if (level == LOG_NOTICE)
		put_format(&notices, "%s\n", message);
}

/* A Debian machine, and an object that was compiled elsewhere from arch/mm/a.c. */
static int set_up(void **state)
{
	if (enter_scratch(state))
		return -1;
	shell("mkdir -p build/arch/mm root/proc/sys/kernel root/etc " TREE);
	write_text("build/arch/mm/a.c", "\tint f(void)\t{ return 1; } \r\n");
	shell("cd build && cc -g -c -fdebug-prefix-map=$PWD=/elsewhere/linux arch/mm/a.c -o ../a.o");
	write_text("root/proc/sys/kernel/osrelease", "6.1.0-37-amd64\n");
	write_text("root/proc/sys/kernel/version", "#1 SMP Debian 6.1.140-1 (2025-05-22)\n");
	write_text("root/etc/os-release", "ID=debian\n");
	return 0;
}

static int tear_down(void **state)
{
	buffer_free(&notices);
	return leave_scratch(state);
}

/* `notice` is part of the only notice, or NULL if there is none. */
static void assert_text(enum symbol_kind kind, const char *folder, bool is_found, const char *notice)
{
	const struct log log = { .write = keep_notice };
	const string_vec folders = { .items = &folder, .count = folder != NULL };
	struct host host = { .root = "root", .log = &log, .source_folders = &folders, .wants_source_text = true };
	const struct build *kernel = kind == SYMBOL_KERNEL ? kernel_build(&host, NULL) : NULL;
	struct debug_file *file = NULL;
	struct source_line line;

	notices.size = 0;
	assert_ok(debug_file_open("a.o", NULL, &file));
	assert_true(debug_file_line_at(file, debug_file_code(file)->items[0].address, &line));
	source_text_fill(&host, file, kernel, &line);
	source_text_fill(&host, file, kernel, &line);
	assert_string_equal(line.text ? line.text : "", is_found ? "int f(void) { return 1; }" : "");
	assert_non_null(strstr(buffer_text(&notices), notice ? notice : ""));
	assert_int_equal(notices.size, notice ? strcspn(notices.bytes, "\n") + 1 : 0);
	host_close(&host);
	debug_file_close(file);
}

static void a_guessed_tree_must_be_of_the_running_version(void **state)
{
	assert_text(SYMBOL_KERNEL, NULL, false, "install version 6.1.140 of linux-source-6.1 and unpack");
	shell("cp -r build/arch " TREE);
	write_text(TREE "/Makefile", "VERSION = 6\nPATCHLEVEL = 1\nSUBLEVEL = 140\n");
	assert_text(SYMBOL_KERNEL, NULL, true, NULL);
	write_text(TREE "/Makefile", "VERSION = 6\nPATCHLEVEL = 1\nSUBLEVEL = 14\n");
	assert_text(SYMBOL_KERNEL, NULL, false, "holds Linux 6.1.14, but the traced kernel is 6.1.140");
	assert_text(SYMBOL_KERNEL, TREE, true, "may be of the wrong lines");
}

static void a_given_folder_matches_the_end_of_a_path(void **state)
{
	assert_text(SYMBOL_USER, NULL, false, "--source-dir");
	assert_text(SYMBOL_USER, "build", true, NULL);
	assert_text(SYMBOL_USER, "build/arch/mm", true, NULL);
	shell("mkdir -p partial/arch && cp -r build/arch/mm partial");
	assert_text(SYMBOL_KERNEL, "partial", false, "no source text for arch/mm/a.c");
}

static void the_compiled_path_must_be_a_regular_file(void **state)
{
	shell("mkdir -p root/elsewhere/linux/arch/mm && mkfifo root/elsewhere/linux/arch/mm/a.c");
	assert_text(SYMBOL_USER, NULL, false, "no source text");
	shell("cp -p --remove-destination build/arch/mm/a.c root/elsewhere/linux/arch/mm");
	assert_text(SYMBOL_USER, NULL, true, NULL);
	shell("touch -d tomorrow root/elsewhere/linux/arch/mm/a.c");
	assert_text(SYMBOL_USER, NULL, true, "is newer than a.o");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(a_guessed_tree_must_be_of_the_running_version, set_up, tear_down),
		cmocka_unit_test_setup_teardown(a_given_folder_matches_the_end_of_a_path, set_up, tear_down),
		cmocka_unit_test_setup_teardown(the_compiled_path_must_be_a_regular_file, set_up, tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
