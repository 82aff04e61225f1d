/* Lines from files that are compiled here, against addr2line. */
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "scratch.h"
#include "sym/debug_file.h"

#define SOURCES "./lib/../first.c lib/second.c"

static int write_sources(void **state)
{
	if (enter_scratch(state))
		return -1;
	shell("mkdir lib");
	write_text("lib/inner.h", "extern volatile int sink;\n"
				  "static inline void innermost(int x) { sink = x * 3; }\n"
				  "static inline void middle(int x)\n{\n\tif (x > sink)\n\t\tinnermost(x);\n}\n");
	write_text("first.c", "#include \"lib/inner.h\"\nvolatile int sink;\n"
			      "int first(int x)\n{\n\tsink = 1;\n\tmiddle(x);\n\treturn sink;\n}\n");
	write_text("lib/second.c", "#include \"inner.h\"\nint first(int x);\n"
				   "int second(int x)\n{\n\tsink = 2;\n\tmiddle(x + 1);\n\treturn first(x) + 1;\n}\n");
	shell("gcc -g -O2 -shared -fPIC -nostdlib -Wl,--build-id=0x0123abcd -o plain " SOURCES);
	return 0;
}

static const struct code_section *text_of(const struct debug_file *file)
{
	vec_each (section, debug_file_code(file))
		if (text_equal(section->name, ".text"))
			return section;
	abort();
}

static void put_frame(struct buffer *out, const char *function, const char *file, uint32_t line)
{
	put_format(out, "%s\n%s:%u\n", function, basename(file), line);
}

/* Compares every instruction in .text of `path` with what addr2line says of `original`. */
static void assert_same_lines(const char *path, const char *original)
{
	cleanup_buffer struct buffer offsets = { 0 }, expected = { 0 }, actual = { 0 };
	struct debug_file *file;
	size_t deepest = 0;

	shell("objdump -d --no-show-raw-insn -j .text %s | grep -Ev 'nop|xchg' | grep -Eo '^ +[0-9a-f]+' >addresses;"
	      "addr2line -fis -e %s <addresses | sed 's/ (disc.*//' >expected",
	      original, original);
	assert_ok(file_read("addresses", &offsets));
	assert_ok(file_read("expected", &expected));
	assert_ok(debug_file_open(path, NULL, &file));
	for (char *next = offsets.bytes; next[1];) {
		uint64_t address = strtoull(next, &next, 16) + (ends_with(original, ".o") ? text_of(file)->address : 0);
		struct source_line line;

		assert_true(debug_file_line_at(file, address, &line));
		put_frame(&actual, line.function, line.file, line.line);
		for (size_t i = 0; i < line.inlined_count; i++)
			put_frame(&actual, line.inlined[i].function, line.inlined[i].file, line.inlined[i].line);
		deepest = MAX(deepest, line.inlined_count);
	}
	assert_string_equal(buffer_text(&actual), buffer_text(&expected));
	assert_int_equal(deepest, 2);
	debug_file_close(file);
}

static void lines_are_those_of_addr2line(void **state)
{
	assert_same_lines("plain", "plain");
	shell("gcc -gdwarf-4 -O2 -shared -fPIC -nostdlib -o old " SOURCES);
	assert_same_lines("old", "old");
}

static void units_are_found_without_a_range_table(void **state)
{
	shell("objcopy -R .debug_aranges plain unlisted");
	assert_same_lines("unlisted", "plain");
}

static void units_may_refer_to_each_other(void **state)
{
	shell("gcc -gdwarf-4 -O2 -flto -shared -fPIC -nostdlib -o joined " SOURCES);
	assert_same_lines("joined", "joined");
}

static void relocatable_files_are_relocated(void **state)
{
	shell("gcc -g -O2 -r -o both.o " SOURCES " && objcopy --compress-debug-sections=zstd both.o packed.o");
	assert_same_lines("both.o", "both.o");
	assert_same_lines("packed.o", "both.o");
}

static void compressed_files_and_sections_are_read(void **state)
{
	static const char *const commands[] = {
		"xz <plain >packed",
		"gzip <plain >packed",
		"zstd <plain >packed",
		"objcopy --compress-debug-sections=zlib plain packed",
		"objcopy --compress-debug-sections=zstd plain packed",
	};
	struct debug_file *file;

	for (size_t i = 0; i < COUNT_OF(commands); i++) {
		shell("%s", commands[i]);
		assert_same_lines("packed", "plain");
		shell("truncate -s 300 packed");
		assert_error(debug_file_open("packed", NULL, &file), "cut short");
	}
}

static void unfit_files_are_refused(void **state)
{
	const struct build_id other = { "0123abce" };
	struct debug_file *file;

	shell("strip -g -o stripped plain");
	assert_error(debug_file_open("plain", &other, &file), "its build ID is 0123abcd, not 0123abce");
	assert_error(debug_file_open("stripped", NULL, &file), "no line information");
	assert_error(debug_file_open("first.c", NULL, &file), "not an ELF file");
	assert_error(debug_file_open("lib", NULL, &file), "not a regular file");
	assert_error(debug_file_open("absent", NULL, &file), "cannot open absent");
}

static void a_line_leads_to_its_source(void **state)
{
	struct source_line line;
	struct debug_file *file;

	assert_ok(debug_file_open("plain", NULL, &file));
	assert_true(debug_file_line_at(file, text_of(file)->address, &line));
	assert_string_equal(line.file, "first.c");
	assert_int_not_equal(line.column, 0);
	assert_string_equal(debug_file_source(file, line.file)->directory, *state);
	assert_false(debug_file_line_at(file, text_of(file)->address + text_of(file)->size, &line));
	assert_true(debug_file_inlines(file, "innermost", 60 * NS_PER_SECOND));
	assert_false(debug_file_inlines(file, "second", 60 * NS_PER_SECOND));
	assert_false(debug_file_inlines(file, "most", 60 * NS_PER_SECOND));
	debug_file_close(file);
}

static void names_are_relative_to_the_source_tree(void **state)
{
	static const char *const cases[][3] = {
		{ "debian/build/amd64", "debian/build/amd64/mm/mprotect.c", "mm/mprotect.c" },
		{ "debian/build/amd64", "./arch/x86/include/asm/current.h", "arch/x86/include/asm/current.h" },
		{ "debian/build/amd64", "../../../mm/../fs/open.c", "fs/open.c" },
		{ "/build/linux/debian/generic", "/build/linux/mm/mmap.c", "mm/mmap.c" },
		{ "/usr/src/tool", "/usr/include/stdio.h", "/usr/include/stdio.h" },
		{ "", "/src/main.c", "/src/main.c" },
	};
	struct source_files files = { 0 };

	for (size_t i = 0; i < COUNT_OF(cases); i++)
		assert_string_equal(source_files_add(&files, cases[i][0], cases[i][1]), cases[i][2]);
	source_files_free(&files);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lines_are_those_of_addr2line),
		cmocka_unit_test(units_are_found_without_a_range_table),
		cmocka_unit_test(units_may_refer_to_each_other),
		cmocka_unit_test(relocatable_files_are_relocated),
		cmocka_unit_test(compressed_files_and_sections_are_read),
		cmocka_unit_test(unfit_files_are_refused),
		cmocka_unit_test(a_line_leads_to_its_source),
		cmocka_unit_test(names_are_relative_to_the_source_tree),
	};

	return cmocka_run_group_tests(tests, write_sources, leave_scratch);
}
