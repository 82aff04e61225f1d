/* Turns a lowered expression into BPF code. A read that fails jumps to `failed`, so no value is ever made up. */
#pragma once

#include "expr/expr.h"

/* Generated code keeps its two arguments here. */
#define REG_CALL BPF_REG_6
#define REG_CONTEXT BPF_REG_7

/*
 * Intermediate values go to a workspace behind the record's payload. The BPF stack is small, and the verifier would
 * follow each value through it.
 */
struct emitter {
	struct assembler *out;
	struct buffer *constants;
	label_id failed;      /* where a failed read or a division by zero goes */
	uint32_t workspace;   /* the offset from REG_CALL of what is free */
	uint32_t end;	      /* raised to the end of what has been used */
	int32_t comm_in_task; /* the offset of the name in the kernel's task_struct, or 0 if unknown */
};

/* Leaves the value in r0, extended to 64 bits as its type says. Uses r0 to r5. */
void emit_value(struct emitter *emitter, const struct expr *expr);
/* Jumps if the value is 0. */
void emit_unless(struct emitter *emitter, const struct expr *expr, label_id label);

/* Copies the object at an address to offset `to` of the record. Leaves r0 negative if it cannot be read. */
void emit_object(struct emitter *emitter, const struct expr *address, int32_t to, uint32_t size);

/* Takes `size` bytes of the workspace and returns their offset. Set `workspace` back to it to free them. */
int32_t emitter_reserve(struct emitter *emitter, uint32_t size);
/*
 * Copies from the kernel or user address in r3 to offset `to` of the record, and leaves the helper's result in r0.
 * BTF does not say which pointers are the user's, but the address does.
 */
void emit_read(struct assembler *out, int32_t to, uint32_t size, bool is_string);
