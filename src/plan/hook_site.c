#include <string.h>

#include "plan/matchers.h"

size_t hook_site_end(const uint8_t *code, size_t size)
{
	static const uint8_t landing_pads[][4] = { { 0xf3, 0x0f, 0x1e, 0xfa },
						   { 0x66, 0x0f, 0x1f, 0x00 },
						   { 0x0f, 0x1f, 0x40, 0xd6 } };
	static const uint8_t nop[] = { 0x0f, 0x1f, 0x44, 0x00, 0x00 };
	size_t site = 0;

	for (size_t i = 0; i < COUNT_OF(landing_pads) && size >= sizeof(landing_pads[i]); i++)
		if (!memcmp(code, landing_pads[i], sizeof(landing_pads[i])))
			site = sizeof(landing_pads[i]);
	if (size < site + sizeof(nop))
		return 0;
	/* While something traces the function, the no-op is a call, or briefly a breakpoint. */
	return !memcmp(code + site, nop, sizeof(nop)) || code[site] == 0xe8 || code[site] == 0xcc ? site + sizeof(nop)
												  : 0;
}
