/* Kernel symbols and lines, under a made-up root with a tiny vmlinux and module. */
#include "base/buffer.h"
#include "host/kernel/lines.h"
#include "host/kernel/symbols.h"
#include "scratch.h"

#define TEXT UINT64_C(0xffffffff9a000000)
#define MODULES UINT64_C(0xffffffffc0000000)
#define DEBUG_VMLINUX "usr/lib/debug/boot/vmlinux-1.2"
#define DEBUG_MODULES "usr/lib/debug/lib/modules/1.2/kernel"

static const char kallsyms[] = "0000000000000000 A fixed_percpu_data\n"
			       "ffffffff9a000000 T _stext\n"
			       "ffffffff9a000000 T start\n"
			       "ffffffff9a000100 t __pfx___do_sys_getppid\n"
			       "ffffffff9a000110 t __do_sys_getppid\n"
			       "ffffffff9a000110 T __ia32_sys_getppid\n"
			       "ffffffff9a000110 T __x64_sys_getppid\n"
			       "ffffffff9a000200 T __indirect_thunk_start\n"
			       "ffffffff9a000200 T __pi___x86_indirect_thunk_rax\n"
			       "ffffffff9a000200 T __x86_indirect_thunk_array\n"
			       "ffffffff9a000200 T __x86_indirect_thunk_rax\n"
			       "ffffffff9a000220 T __pi___x86_return_thunk\n"
			       "ffffffff9a000220 T __x86_return_thunk\n"
			       "ffffffff9a000300 T _etext\n"
			       "ffffffff9b000000 D jiffies\n"
			       "ffffffff9c000000 T freed_init\n"
			       "ffffffffc0000100 t rare\t[my_disk]\n"
			       "ffffffffc0000000 t common\t[my_disk]\n"
			       "ffffffffc0100000 t ftrace_trampoline\t[__builtin__ftrace]\n"
			       "ffffffffc0200000 t bpf_trampoline_77\t[bpf]\n"
			       "ffffffffc0200100 t bpf_prog_0123456789abcdef_gone\t[bpf]\n";

static struct buffer notices;
static struct host host;

static void keep_notice(void *context, enum log_level level, const char *message)
{
	if (level == LOG_NOTICE)
		put_format(&notices, "%s\n", message);
}

static int make_root(void **state)
{
	static const struct log log = { .write = keep_notice };

	if (enter_scratch(state))
		return -1;
	host = (struct host){ .root = *state, .log = &log };
	shell("mkdir -p etc proc/sys/kernel sys/kernel sys/module/my_disk/notes sys/module/my_disk/sections "
	      "usr/lib/debug/boot " DEBUG_MODULES);
	write_text("proc/kallsyms", kallsyms);
	write_text("proc/modules", "my_disk 8192 0 - Live 0xffffffffc0000000\n");
	write_text("proc/sys/kernel/osrelease", "1.2\n");
	write_text("etc/os-release", "NAME=Debian\nID=debian\n");
	write_text("sys/module/my_disk/sections/.text", "0xffffffffc0000000\n");
	write_text("sys/module/my_disk/sections/.text.rare", "0xffffffffc0000100\n");
	write_text("main.c", "\n\nvoid start(void) {}\n");
	write_text("disk.c", "void common(void) {}\n__attribute__((section(\".text.rare\"))) void rare(void) {}\n");
	shell("gcc -g -static -nostdlib -Wl,--build-id,-e,start -o " DEBUG_VMLINUX " main.c &&"
	      "gcc -g -r -Wl,--build-id -o my-disk.ko disk.c && xz <my-disk.ko >" DEBUG_MODULES "/my-disk.ko.xz &&"
	      "objcopy -O binary -j .note.gnu.build-id " DEBUG_VMLINUX " sys/kernel/notes &&"
	      "objcopy -O binary -j .note.gnu.build-id my-disk.ko sys/module/my_disk/notes/.note.gnu.build-id");
	return 0;
}

static int remove_root(void **state)
{
	host_close(&host);
	buffer_free(&notices);
	return leave_scratch(state);
}

static const char *name_at(uint64_t address)
{
	const struct symbol *symbol = kernel_symbol_at(&host, address);

	return symbol ? symbol->name : "none";
}

static void assert_line(uint64_t address, const char *file, uint32_t number)
{
	struct source_line line;

	assert_true(kernel_line_at(&host, address, &line));
	assert_string_equal(line.file, file);
	assert_int_equal(line.line, number);
}

static void the_best_known_alias_names_an_address(void **state)
{
	struct symbol_list functions;

	assert_string_equal(name_at(TEXT), "start");
	assert_string_equal(name_at(TEXT + 0x111), "__x64_sys_getppid");
	assert_string_equal(name_at(TEXT + 0x200), "__x86_indirect_thunk_rax");
	assert_string_equal(name_at(TEXT + 0x220), "__x86_return_thunk");
	assert_ok(kernel_functions(&host, &functions));
	assert_int_equal(functions.count, 11);
	assert_int_equal(kernel_symbol_address(&host, NULL, "jiffies"), 0xffffffff9b000000);
	assert_int_equal(kernel_symbol_address(&host, "my-disk", "rare"), MODULES + 0x100);
	assert_int_equal(kernel_symbol_address(&host, NULL, "rare"), 0);
}

static void no_symbol_reaches_past_its_end(void **state)
{
	const uint64_t unnamed[] = { TEXT - 1,		 TEXT + 0x100,	   TEXT + 0x300,
				     0xffffffff9c000000, MODULES + 0x2000, MODULES + 0x200100 };
	struct source_line line;

	for (size_t i = 0; i < COUNT_OF(unnamed); i++)
		assert_string_equal(name_at(unnamed[i]), "none");
	assert_int_equal(kernel_symbol_at(&host, MODULES + 0x100010)->kind, SYMBOL_TRAMPOLINE);
	assert_int_equal(kernel_symbol_at(&host, MODULES + 0x200010)->kind, SYMBOL_TRAMPOLINE);
	assert_false(kernel_line_at(&host, MODULES + 0x200010, &line));
	assert_false(kernel_line_at(&host, MODULES + 0x180, &line));
}

static void lines_follow_code_to_where_it_is_loaded(void **state)
{
	const char *path;

	assert_line(TEXT, "main.c", 3);
	assert_line(MODULES, "disk.c", 1);
	assert_line(MODULES + 0x100, "disk.c", 2);
	assert_ok(kernel_debug_file(&host, "my-disk", &path));
	assert_string_equal(basename(path), "my-disk.ko.xz");
	assert_string_equal(buffer_text(&notices), "");
}

static void a_vmlinux_of_another_build_is_refused(void **state)
{
	struct source_line line;
	const char *path;

	shell("gcc -g -O1 -static -nostdlib -Wl,--build-id,-e,start -o other main.c");
	host.vmlinux = "other";
	assert_error(kernel_debug_file(&host, NULL, &path), "other is from another build");
	assert_false(kernel_line_at(&host, TEXT, &line));
}

static void missing_debug_symbols_are_reported_once(void **state)
{
	struct source_line line;

	shell("rm -r usr");
	assert_false(kernel_line_at(&host, TEXT, &line));
	assert_false(kernel_line_at(&host, TEXT + 1, &line));
	assert_false(kernel_line_at(&host, MODULES, &line));
	assert_non_null(strstr(buffer_text(&notices), "install linux-image-1.2-dbg"));
	assert_string_equal(strchr(buffer_text(&notices), '\n'), "\n");
	assert_string_equal(name_at(TEXT), "start");
}

static void debuginfod_is_asked_when_the_user_names_a_server(void **state)
{
	cleanup_free char *url = xasprintf("file://%s/server", host.root), *cache = host_path(&host, "/cache");

	shell("to=server/buildid/$(readelf -n " DEBUG_VMLINUX " | sed -n 's/.*Build ID: //p');"
	      "mkdir -p $to && mv " DEBUG_VMLINUX " $to/debuginfo");
	setenv("DEBUGINFOD_URLS", url, 1);
	setenv("DEBUGINFOD_CACHE_PATH", cache, 1);
	assert_line(TEXT, "main.c", 3);
	assert_non_null(strstr(buffer_text(&notices), "downloading"));
}

/* Adds a symbol after kallsyms was read, and looks it up. */
static const char *late_name(const char *modules)
{
	const struct symbol *early = kernel_symbol_at(&host, TEXT);
	const char *name;

	shell("printf 'ffffffffc0300000 t late\\t[other]\\n' >>proc/kallsyms");
	write_text("proc/modules", modules);
	name = name_at(MODULES + 0x300000);
	assert_string_equal(early->name, "start");
	return name;
}

static void a_new_module_gets_names(void **state)
{
	assert_string_equal(late_name("other 4096 0 - Live 0xffffffffc0300000\n"), "late");
}

static void a_use_count_is_no_reason_to_reread(void **state)
{
	assert_string_equal(late_name("my_disk 8192 5 - Live 0xffffffffc0000000\n"), "none");
}

static void hidden_addresses_name_the_setting(void **state)
{
	struct symbol_list functions;

	write_text("proc/kallsyms", "0000000000000000 T _stext\n0000000000000000 T start\n");
	assert_error(kernel_functions(&host, &functions), "kptr_restrict");
	assert_string_equal(name_at(TEXT), "none");
}

#define rooted_test(test) cmocka_unit_test_setup_teardown(test, make_root, remove_root)

int main(void)
{
	const struct CMUnitTest tests[] = {
		rooted_test(the_best_known_alias_names_an_address),
		rooted_test(no_symbol_reaches_past_its_end),
		rooted_test(lines_follow_code_to_where_it_is_loaded),
		rooted_test(a_vmlinux_of_another_build_is_refused),
		rooted_test(missing_debug_symbols_are_reported_once),
		rooted_test(debuginfod_is_asked_when_the_user_names_a_server),
		rooted_test(a_new_module_gets_names),
		rooted_test(a_use_count_is_no_reason_to_reread),
		rooted_test(hidden_addresses_name_the_setting),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
