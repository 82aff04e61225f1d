/* C types, and BTF that describes them with the layout that the compiler chose. */
#pragma once

#include <bpf/btf.h>

#include "type/library.h"
#include "unit.h"

enum color {
	RED = -1,
	GREEN,
	BLUE,
	CYAN,
	PINK
};
enum access {
	READ = 1,
	WRITE = 2,
	RUN = 8
};

struct sample {
	int a;
	unsigned int flags;
	char name[8];
	union {
		unsigned short mode;
		unsigned char raw[2];
	};
	enum color color;
	const struct sample *next;
	int (*handler)(int, const char *, ...);
	int low : 3, high : 13;
};

enum sample_id {
	ID_INT = 1,
	ID_UINT,
	ID_CHAR,
	ID_U8,
	ID_USHORT,
	ID_MODE,
	ID_NAME,
	ID_RAW,
	ID_UNION,
	ID_COLOR,
	ID_ACCESS,
	ID_WIDE_ENUM,
	ID_CONST_CHAR,
	ID_TAGGED_CHAR,
	ID_STRING,
	ID_PROTOTYPE,
	ID_HANDLER,
	ID_CONST_SAMPLE,
	ID_NEXT,
	ID_SAMPLE,
	ID_FUNCTION,
	ID_FORWARD,
	ID_LOOP,
};

#define BITS_BEFORE(member) (offsetof(struct sample, member) * 8)

static inline void add_sample_enums(struct btf *btf)
{
	btf__add_enum(btf, "color", sizeof(enum color));
	btf__add_enum_value(btf, "RED", RED);
	btf__add_enum_value(btf, "GREEN", GREEN);
	btf__add_enum_value(btf, "BLUE", BLUE);
	btf__add_enum_value(btf, "CYAN", CYAN);
	btf__add_enum_value(btf, "PINK", PINK);
	btf__add_enum(btf, "access", sizeof(enum access));
	btf__add_enum_value(btf, "READ", READ);
	btf__add_enum_value(btf, "WRITE", WRITE);
	btf__add_enum_value(btf, "RUN", RUN);
	btf__add_enum64(btf, "wide", 8, false);
	btf__add_enum64_value(btf, "FAR", UINT64_C(1) << 40);
}

static inline void add_sample_struct(struct btf *btf)
{
	btf__add_struct(btf, "sample", sizeof(struct sample));
	btf__add_field(btf, "a", ID_INT, BITS_BEFORE(a), 0);
	btf__add_field(btf, "flags", ID_UINT, BITS_BEFORE(flags), 0);
	btf__add_field(btf, "name", ID_NAME, BITS_BEFORE(name), 0);
	btf__add_field(btf, NULL, ID_UNION, BITS_BEFORE(mode), 0);
	btf__add_field(btf, "color", ID_COLOR, BITS_BEFORE(color), 0);
	btf__add_field(btf, "next", ID_NEXT, BITS_BEFORE(next), 0);
	btf__add_field(btf, "handler", ID_HANDLER, BITS_BEFORE(handler), 0);
	btf__add_field(btf, "low", ID_INT, BITS_BEFORE(handler) + 64, 3);
	btf__add_field(btf, "high", ID_INT, BITS_BEFORE(handler) + 67, 13);
}

static inline struct btf *sample_btf(void)
{
	struct btf *btf = btf__new_empty();

	btf__add_int(btf, "int", 4, BTF_INT_SIGNED);
	btf__add_int(btf, "unsigned int", 4, 0);
	btf__add_int(btf, "char", 1, 0);
	btf__add_int(btf, "unsigned char", 1, 0);
	btf__add_int(btf, "short unsigned int", 2, 0);
	btf__add_typedef(btf, "umode_t", ID_USHORT);
	btf__add_array(btf, ID_INT, ID_CHAR, 8);
	btf__add_array(btf, ID_INT, ID_U8, 2);
	btf__add_union(btf, NULL, 2);
	btf__add_field(btf, "mode", ID_MODE, 0, 0);
	btf__add_field(btf, "raw", ID_RAW, 0, 0);
	add_sample_enums(btf);
	btf__add_const(btf, ID_CHAR);
	btf__add_type_tag(btf, "user", ID_CONST_CHAR);
	btf__add_ptr(btf, ID_TAGGED_CHAR);
	btf__add_func_proto(btf, ID_INT);
	btf__add_func_param(btf, "level", ID_INT);
	btf__add_func_param(btf, "format", ID_STRING);
	btf__add_func_param(btf, NULL, 0);
	btf__add_ptr(btf, ID_PROTOTYPE);
	btf__add_const(btf, ID_SAMPLE);
	btf__add_ptr(btf, ID_CONST_SAMPLE);
	add_sample_struct(btf);
	btf__add_func(btf, "report", BTF_FUNC_GLOBAL, ID_PROTOTYPE);
	btf__add_fwd(btf, "sample", BTF_FWD_STRUCT);
	assert_int_equal(btf__add_typedef(btf, "loop_t", ID_LOOP), ID_LOOP);
	return btf;
}

static inline int sample_setup(void **state)
{
	*state = type_library_new(sample_btf(), NULL);
	return 0;
}

static inline int sample_teardown(void **state)
{
	type_library_free(*state);
	return 0;
}

#define sample_test(test) cmocka_unit_test_setup_teardown(test, sample_setup, sample_teardown)
