#include <sys/stat.h>
#include <unistd.h>

#include "host/kernel/types.h"
#include "type/print.h"
#include "type_sample.h"

static void assert_declares(const struct type *type, const char *name, const char *expected)
{
	cleanup_buffer struct buffer out = { 0 };

	type_put_declaration(&out, type, name);
	assert_string_equal(buffer_text(&out), expected);
}

static void spells_types_as_c_does(void **state)
{
	const struct type *handler = type_library_get(*state, ID_HANDLER), *name = type_library_get(*state, ID_NAME);
	struct arena arena = { 0 };

	assert_string_equal(handler->name, "int (*)(int, const char *, ...)");
	assert_declares(type_library_get(*state, ID_FUNCTION), "report",
			"int report(int level, const char *format, ...)");
	assert_declares(type_array_of(&arena, handler, 2), "f", "int (*f[2])(int, const char *, ...)");
	assert_declares(type_qualified(&arena, handler, "const"), "f", "int (*const f)(int, const char *, ...)");
	assert_declares(type_function(&arena, handler, (struct members){ 0 }, false), "f",
			"int (*f(void))(int, const char *, ...)");
	assert_declares(type_array_of(&arena, name, 3), "x", "char x[3][8]");
	assert_declares(type_pointer_to(&arena, name), "x", "char (*x)[8]");
	assert_declares(type_pointer_to(&arena, type_library_get(*state, ID_NEXT)), "x", "const struct sample **x");
	arena_free(&arena);
}

static void follows_members(void **state)
{
	const struct type *sample = type_library_get(*state, ID_SAMPLE),
			  *forward = type_library_get(*state, ID_FORWARD);
	struct member member;

	assert_true(type_find_member(sample, "next", &member));
	assert_true(member.type->target->is_const);
	assert_true(type_find_member(member.type->target, "raw", &member));
	assert_int_equal(member.bit_offset, BITS_BEFORE(raw));
	assert_false(type_find_member(sample, "absent", &member));
	assert_true(type_find_member(forward, "flags", &member));
	assert_ptr_equal(type_complete(forward), sample);
	assert_int_equal(type_library_get(*state, ID_LOOP)->kind, TYPE_VOID);
	assert_int_equal(type_library_get(*state, 9999)->kind, TYPE_VOID);
}

static void reads_the_old_form_of_bit_fields(void **state)
{
	struct btf *btf = btf__new_empty();
	int narrow = btf__add_int(btf, "int", 4, BTF_INT_SIGNED), id = btf__add_struct(btf, "old", 4);
	struct type_library *library = type_library_new(btf, NULL);
	struct member member;

	btf__add_field(btf, "field", narrow, 8, 0);
	*(uint32_t *)(btf__type_by_id(btf, narrow) + 1) = BTF_INT_SIGNED << 24 | 2 << 16 | 5;
	assert_true(type_find_member(type_library_get(library, id), "field", &member));
	assert_int_equal(member.bit_offset, 10);
	assert_int_equal(member.bit_size, 5);
	type_library_free(library);
}

static void finds_names_with_and_without_an_index(void **state)
{
	struct btf *btf = btf__new_empty_split((struct btf *)type_library_btf(*state));
	int first = btf__add_func(btf, "twin", BTF_FUNC_STATIC, ID_PROTOTYPE);
	struct type_library *module;
	unsigned int count;
	int64_t value;

	btf__add_func(btf, "twin", BTF_FUNC_STATIC, ID_PROTOTYPE);
	btf__add_fwd(btf, "sample", BTF_FWD_STRUCT);
	module = type_library_new(btf, *state);
	for (int round = 0; round < 8; round++) {
		assert_int_equal(type_library_function(module, "twin", &count), first);
		assert_int_equal(count, 2);
		assert_int_equal(type_library_function(module, "report", NULL), 0);
		assert_int_equal(type_library_function(*state, "report", NULL), ID_FUNCTION);
		assert_int_equal(type_library_find(module, "struct sample")->size, sizeof(struct sample));
		assert_int_equal(type_library_find(module, "unsigned short")->size, 2);
		assert_null(type_library_find(module, "union sample"));
		assert_null(type_library_find(module, "sample"));
		assert_string_equal(type_library_constant(module, "RED", &value)->tag, "color");
		assert_int_equal(value, RED);
		assert_non_null(type_library_constant(module, "FAR", &value));
		assert_int_equal(value, INT64_C(1) << 40);
		assert_null(type_library_constant(module, "NEAR", &value));
	}
	type_library_free(module);
}

static void write_file(const char *path, const void *bytes, size_t size)
{
	cleanup_fclose FILE *file = fopen(path, "we");

	assert_non_null(file);
	assert_int_equal(fwrite(bytes, 1, size, file), size);
}

static void write_btf(const char *path, const struct btf *btf)
{
	uint32_t size;
	const void *bytes = btf__raw_data(btf, &size);

	write_file(path, bytes, size);
}

static void reads_the_btf_of_a_host(void **state)
{
	static const char *const made[] = { "sys/kernel/btf/my_mod",
					    "sys/kernel/btf/vmlinux",
					    "sys/kernel/btf",
					    "sys/kernel",
					    "sys/module/bare",
					    "sys/module",
					    "sys" };
	char root[] = "/tmp/lbrtrace-types-XXXXXX";
	struct host host = { .root = mkdtemp(root) };
	struct btf *module = btf__new_empty_split((struct btf *)type_library_btf(*state));
	int id = btf__add_func(module, "probe", BTF_FUNC_GLOBAL, ID_PROTOTYPE);
	struct type_library *library;

	assert_int_equal(chdir(root), 0);
	assert_error(kernel_types(&host, NULL, &library), "mount sysfs");
	for (size_t i = COUNT_OF(made) - 1; i >= 2; i--)
		assert_int_equal(mkdir(made[i], 0700), 0);
	assert_error(kernel_types(&host, NULL, &library), "CONFIG_DEBUG_INFO_BTF=y");
	write_file(made[1], "no BTF", 6);
	assert_error(kernel_types(&host, NULL, &library), "damaged");
	write_btf(made[1], type_library_btf(*state));
	write_btf(made[0], module);
	assert_ok(kernel_types(&host, "my-mod", &library));
	assert_int_equal(type_library_function(library, "probe", NULL), id);
	assert_true(type_library_get(library, id)->is_variadic);
	assert_error(kernel_types(&host, "absent", &library), "modprobe absent");
	assert_error(kernel_types(&host, "bare", &library), "CONFIG_DEBUG_INFO_BTF_MODULES");

	host_close(&host);
	btf__free(module);
	for (size_t i = 0; i < COUNT_OF(made); i++)
		assert_int_equal(remove(made[i]), 0);
	assert_int_equal(rmdir(root), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		sample_test(spells_types_as_c_does),
		sample_test(follows_members),
		cmocka_unit_test(reads_the_old_form_of_bit_fields),
		sample_test(finds_names_with_and_without_an_index),
		sample_test(reads_the_btf_of_a_host),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
