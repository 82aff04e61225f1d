/* Prints a function's disassembly with its source lines, as text or JSON. */
#pragma once

#include "event/catalog.h"
#include "render/style.h"

struct listing {
	const struct symbol *symbol;
	const uint8_t *code; /* from the start of the symbol; it may reach past its end */
	size_t code_size;
	uint64_t marked; /* an address to point out, or 0 */
	/* If not 0, only instructions that start within so many bytes of the marked one, or else of the first. */
	uint64_t wanted;
};

/* Both return how many bytes are no known instruction. */
size_t listing_put_text(struct buffer *out, const struct listing *listing, struct catalog *catalog,
			const struct style *style);
size_t listing_put_json(struct buffer *out, const struct listing *listing, struct catalog *catalog,
			const struct style *style);
