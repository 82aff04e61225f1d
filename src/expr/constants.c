#include "expr/constants.h"

#include "abi/hook.h"

static size_t offset_for(struct buffer *constants, const void *bytes, size_t size)
{
	size_t offset;

	for (offset = 0; offset + size <= constants->size; offset += 8)
		if (!memcmp(constants->bytes + offset, bytes, size))
			return offset;
	offset = constants->size;
	put_bytes(constants, bytes, size);
	put_repeated(constants, 0, ROUND_UP(size, 8) - size);
	return offset;
}

void constants_load(struct buffer *constants, struct assembler *out, int reg, const void *bytes, size_t size)
{
	asm_constant(out, reg, (uint64_t)MARK_DATA << 32 | MAP_CONSTANTS);
	asm_address(out, reg, reg, (int32_t)offset_for(constants, bytes, size));
}
