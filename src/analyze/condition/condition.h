/*
 * A deciding condition as rebuilt from the machine code: its test in C, the values of its operands at that moment, and
 * the objects that the function was working on. It needs no debug symbols. It holds no pointers, so it can be copied.
 */
#pragma once

#include "analyze/path/executed.h"
#include "event/event.h"
#include "event/readings.h"

#define TEST_SIZE 240
#define EXPRESSION_SIZE 128
#define VALUE_NAME_SIZE 64
#define OPERANDS_MAX 6
#define OBJECTS_SHOWN 3
#define OBJECT_NAME_SIZE 112

enum value_form {
	VALUE_UNSIGNED,
	VALUE_SIGNED,
	VALUE_HEX,
	VALUE_OCTAL,
	VALUE_POINTER,
};

/* A text that it lacks is empty. */
struct tested_value {
	char expression[EXPRESSION_SIZE];
	char name[VALUE_NAME_SIZE];    /* of the value */
	char setting[VALUE_NAME_SIZE]; /* the sysctl or resource limit that the operand is */
	char rivals[EXPRESSION_SIZE];  /* other members of a union that it may be */
	uint64_t value;
	enum value_form form;
};

struct concerned_object {
	enum object_kind kind;
	char name[OBJECT_NAME_SIZE];
};

struct rebuilt_condition {
	char test[TEST_SIZE]; /* as it came out true; empty if it could not be rebuilt */
	bool is_outcome_open; /* it is not known which way it came out */
	bool has_guess;	      /* some cast in it was guessed */
	bool adds_nothing;    /* to the source line: it has a part without a name, and no value */
	bool lacks_values;    /* that gauges could read */
	size_t value_count, object_count;
	struct tested_value values[OPERANDS_MAX];
	struct concerned_object objects[OBJECTS_SHOWN];
};

/* Of the instruction at `position`, which acts on the flags. */
void condition_rebuild(struct catalog *catalog, const struct event *event, const executed_vec *instructions,
		       size_t position, enum outcome outcome, const char *source, struct rebuilt_condition *condition);

/* Leaves in `kept` what holds for the calls of both. */
void condition_keep_common(struct rebuilt_condition *kept, const struct rebuilt_condition *other);

/* One thing that a gauge should read, just before an instruction. Each reads the registers and the operand anyway. */
struct gauge_wish {
	uint64_t location;
	const struct type *object; /* or NULL: a struct that the register `holder` points to */
	uint8_t holder;
};

typedef vec(struct gauge_wish) gauge_wish_vec;

/* Appends what would give the values and objects of that condition in a later call that goes the same way. */
void condition_wish(struct catalog *catalog, const executed_vec *instructions, size_t position, gauge_wish_vec *wishes);
/* Appends one if `type`, which may be NULL, points to a struct. */
void wish_for_object(const struct type *type, uint64_t location, uint8_t holder, gauge_wish_vec *wishes);
