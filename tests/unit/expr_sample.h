/* A scope of variables with the sample types. */
#pragma once

#include "abi/record.h"
#include "expr/emit.h"
#include "type_sample.h"

#define SAMPLE_WORKSPACE 512

/* The constant data is dropped. False if a jump is too long. */
static inline bool sample_emit(const struct expression *expression)
{
	cleanup(asm_free) struct assembler out = { 0 };
	cleanup_buffer struct buffer constants = { 0 };
	struct emitter emitter = { &out, &constants, asm_label(&out), SAMPLE_WORKSPACE, SAMPLE_WORKSPACE, 0 };

	emit_value(&emitter, expression->root);
	asm_bind(&out, emitter.failed);
	asm_exit(&out);
	return asm_finish(&out);
}

static inline struct error *sample_compile(struct type_library *library, const char *text, enum expr_use use,
					   struct arena *arena, struct expression *expression)
{
	static const struct type wide = { .kind = TYPE_INT, .name = "__int128", .size = 16, .is_signed = true };
	const struct expr_variable variables[] = {
		{ "p", type_library_get(library, ID_NEXT), 64, 0 },
		{ "forward", type_pointer_to(arena, type_library_get(library, ID_FORWARD)), 72, 0 },
		{ "path", type_library_get(library, ID_STRING), 80, 0 },
		{ "data", type_pointer_to(arena, &type_void), 88, 0 },
		{ "reg", &type_register, 96, 0 },
		{ "n", type_integer(4, true), 104, 0 },
		{ "tid", type_integer(2, false), 112, 0 },
		{ "retval", type_integer(8, true), 120, NEEDS_EXIT },
		{ "wide", &wide, 128, 0 },
		{ "s", type_library_get(library, ID_SAMPLE), 144, 0 },
		{ "rest", type_array_of(arena, &type_char, 0), 256, 0 },
	};
	struct expr_scope scope = { variables, COUNT_OF(variables), { library } };

	return expr_compile(text, &scope, use, arena, expression);
}
