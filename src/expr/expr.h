/*
 * Expressions, checked and lowered. Lowering leaves only arithmetic on scalars: members, indexing and pointer
 * arithmetic have become additions and loads, and every conversion that C implies is spelled out.
 */
#pragma once

#include "base/error.h"
#include "expr/wildcard.h"
#include "type/library.h"

#define EXPR_LENGTH_MAX 4096
/* Of the text's nesting. A lowered tree may be deeper, but only along first operands. */
#define EXPR_NESTING_MAX 64
#define EXPR_OBJECT_MAX 4096

enum expr_op {
	EXPR_CONSTANT, /* `value`, already extended to 64 bits as its type says */
	EXPR_RECORD,   /* the address of offset `value` in the call's record */
	EXPR_COMM,     /* the address of the task's name: 16 chars */
	EXPR_UID,
	EXPR_CPU,
	/* The scalar at address operand 0. With a `bit_size`, those bits from `bit_offset` (0 to 7) on, extended by
	 * the signedness of the type; they span at most 8 bytes. */
	EXPR_LOAD,
	EXPR_CONVERT, /* operand 0 to the type; to a bool it is a comparison with 0 */
	EXPR_SWAP,    /* the bytes of an unsigned operand of 2 or 4 bytes, reversed */
	EXPR_NEGATE,
	EXPR_COMPLEMENT,
	EXPR_NOT,
	/* Both operands have the node's size and signedness, but for the count of a shift. */
	EXPR_ADD,
	EXPR_SUBTRACT,
	EXPR_MULTIPLY,
	EXPR_DIVIDE,
	EXPR_REMAINDER,
	EXPR_BIT_AND,
	EXPR_BIT_OR,
	EXPR_BIT_XOR,
	EXPR_SHIFT_LEFT,
	EXPR_SHIFT_RIGHT,
	/* Both operands have one size and signedness. Pointers are unsigned. */
	EXPR_EQUAL,
	EXPR_NOT_EQUAL,
	EXPR_LESS,
	EXPR_LESS_OR_EQUAL,
	EXPR_GREATER,
	EXPR_GREATER_OR_EQUAL,
	EXPR_AND,
	EXPR_OR,
	EXPR_CHOICE, /* operand 0 ? operand 1 : operand 2 */
	/* The string at address operand 0, which ends at a NUL or after `value` chars (0 for no limit)... */
	EXPR_STRING_EQUAL, /* ...is `literal`, which is shorter than STRING_ROOM - 1 */
	EXPR_STRING_MATCH, /* ...matches `wildcard` */
};

static inline bool is_comparison(enum expr_op op)
{
	return op >= EXPR_EQUAL && op <= EXPR_GREATER_OR_EQUAL;
}

struct expr {
	enum expr_op op;
	const struct type *type; /* an integer, bool, enum or pointer of at most 8 bytes */
	const struct expr *operands[3];
	uint64_t value;
	uint8_t bit_offset, bit_size;
	const char *literal;
	const struct wildcard *wildcard;
};

/* What a whole expression stands for. */
enum expr_shape {
	SHAPE_SCALAR, /* the value of `root` */
	SHAPE_OBJECT, /* a struct, union or array, or a scalar that only printing can handle; `root` is its address */
	SHAPE_STRING, /* `root` is its address: str(), or any pointer to char */
};

/* The function around a whole expression, which only changes how it is shown. */
enum expr_display {
	DISPLAY_BY_TYPE,
	DISPLAY_HEX, /* a scalar, or the bytes of an object */
	DISPLAY_IP4, /* 4 bytes as they are stored */
	DISPLAY_IP6, /* an object of 16 bytes */
	DISPLAY_MAC, /* an object of 6 bytes */
	DISPLAY_SYMBOL,
};

enum expr_need {
	NEEDS_EXIT = 1 << 0,
	NEEDS_DURATION = 1 << 1,
	NEEDS_MEMORY = 1 << 2, /* it reads outside the record, so when it runs matters */
	NEEDS_ARGUMENTS = 1 << 3,
};

struct expression {
	const char *text;
	enum expr_shape shape;
	enum expr_display display;
	const struct type *type; /* of the scalar or object; of the pointer, for a string */
	const struct expr *root;
	uint32_t string_limit; /* the n of str(p, n), or 0 */
	unsigned int needs;
};

/* A name for something in the call's record. */
struct expr_variable {
	const char *name;
	const struct type *type;
	uint32_t offset;
	unsigned int needs;
};

/*
 * A name is looked up among the variables, then as pid, tid, uid, cpu, comm or duration, then as an errno name, NULL,
 * true or false, and last as an enum constant. With a $ before it, one of those six is never a variable.
 */
struct expr_scope {
	const struct expr_variable *variables;
	size_t variable_count;
	struct type_library *types[2]; /* searched in order; either may be NULL */
};

enum expr_use {
	USE_CONDITION, /* gives a scalar that is tested against 0 */
	USE_NUMBER,    /* gives an integer scalar, and keeps a display */
	USE_VALUE,     /* gives any shape */
};

/* A failure is a usage error, whose excerpt points at the spot. Everything lives in `arena`. */
must_check struct error *expr_compile(const char *text, const struct expr_scope *scope, enum expr_use use,
				      struct arena *arena, struct expression *expression);
