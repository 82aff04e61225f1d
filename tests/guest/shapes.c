/*
 * Conditions in the shapes that compilers give them. Each shape_ function fails once, at its last `if`, for the
 * arguments below. With ORACLE defined this is only the types and the arguments, for a program that checks answers.
 */
#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum phase {
	IDLE,
	RUNNING,
	DRAINING = 7,
};

struct quota {
	unsigned long used, limit;
	short weight;
};

struct job {
	int id;
	unsigned int flags;
	unsigned int urgent : 1, level : 3, retries : 9;
	enum phase phase;
	struct quota *quota;
	struct quota shares[5];
	struct job *parent;
	unsigned short port;
	signed char nice;
	bool is_frozen;
};

static struct quota quota = { 4000, 4096, -3 };
static struct job parent = { 1, .phase = RUNNING, .quota = &quota };
static struct job the_job = {
	42, 0x12400, 1, 5, 300, DRAINING, &quota, { [3] = { 9, 8, 0 } }, &parent, 0x5000, -7, true
};

#define PARAMETERS struct job *job, long size, unsigned int flags, int slot
#define ARGUMENTS &the_job, 5000, 0x83, 3

#ifndef ORACLE
static volatile int work;

#define SHAPE(name, ...)                                                                                               \
	__attribute__((noinline)) int shape_##name(PARAMETERS)                                                         \
	{                                                                                                              \
		work++; /* No gauge sees the very first instruction of a traced user function. */                      \
		if (__VA_ARGS__)                                                                                       \
			return -EINVAL;                                                                                \
		work += job->id + (int)size + (int)flags + slot;                                                       \
		return 0;                                                                                              \
	}

SHAPE(mask, flags & ~0x7fU)
SHAPE(second_byte, job->flags & 0x400)
SHAPE(alignment, size % 4096)
SHAPE(range, slot < 4 || slot > 9)
SHAPE(clause, job->id == 0 || size != 4 || work)
SHAPE(one_bit, job->urgent)
SHAPE(bit_field, job->level == 5)
SHAPE(wide_bit_field, job->retries > 100)
SHAPE(constant, job->phase == DRAINING)
SHAPE(chain, job->parent->quota->used + size > job->quota->limit)
SHAPE(element, job->shares[slot].used > job->shares[slot].limit)
SHAPE(null, !job->parent->parent)
SHAPE(negative, job->nice < -5)
SHAPE(short, job->quota->weight < slot)
SHAPE(byte_order, __builtin_bswap16(job->port) < 1024)
SHAPE(truth, job->is_frozen)
SHAPE(bit_number, !(job->flags & 1U << slot))

int main(void)
{
	int (*volatile const shapes[])(PARAMETERS) = {
		shape_mask,	 shape_second_byte,    shape_alignment,	 shape_range, shape_clause,	shape_one_bit,
		shape_bit_field, shape_wide_bit_field, shape_constant,	 shape_chain, shape_element,	shape_null,
		shape_negative,	 shape_short,	       shape_byte_order, shape_truth, shape_bit_number,
	};
	int failures = 0;

	for (size_t i = 0; i < sizeof(shapes) / sizeof(*shapes); i++)
		failures += shapes[i](ARGUMENTS) != 0;
	return failures;
}
#endif
