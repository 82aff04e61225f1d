#include "source/sampling/overlap.h"

#include <string.h>

/* Interrupts and system calls enter the stack without being counted. */
#define UNCOUNTED_ALLOWANCE 4

/*
 * The index says how far the stack has turned, but not whether it also went all the way round. In a loop the
 * entries look the same either way, so only the counter can rule that out.
 */
size_t readings_overlap(const struct stack_reading *earlier, const struct stack_reading *later, uint32_t depth)
{
	size_t fresh = (later->top + depth - earlier->top) % depth, shared = depth - fresh;

	if (earlier->tid != later->tid || earlier->count != depth || later->count != depth || earlier->top >= depth ||
	    later->top >= depth || later->counted <= earlier->counted)
		return 0;
	if (later->counted - earlier->counted + UNCOUNTED_ALLOWANCE >= depth + fresh)
		return 0;
	return memcmp(later->entries + fresh, earlier->entries, shared * sizeof(*later->entries)) ? 0 : shared;
}
