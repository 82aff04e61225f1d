#include "match/hook_site.h"

#include <string.h>

#include "host/kernel/ftrace_sites.h"
#include "host/kernel/symbols.h"

#define CALL 0xe8
#define JUMP 0xe9
#define BREAKPOINT 0xcc

static const uint8_t nop[HOOK_SITE_SIZE] = { 0x0f, 0x1f, 0x44, 0x00, 0x00 };

size_t hook_site_end(const uint8_t *code, size_t size)
{
	static const uint8_t landing_pads[][4] = { { 0xf3, 0x0f, 0x1e, 0xfa },
						   { 0x66, 0x0f, 0x1f, 0x00 },
						   { 0x0f, 0x1f, 0x40, 0xd6 } };
	/* While something traces the function, one of these replaces the no-op; the breakpoint only briefly. */
	static const uint8_t patches[] = { CALL, JUMP, BREAKPOINT };
	size_t site = 0;

	for (size_t i = 0; i < COUNT_OF(landing_pads) && size >= sizeof(landing_pads[i]); i++)
		if (!memcmp(code, landing_pads[i], sizeof(landing_pads[i])))
			site = sizeof(landing_pads[i]);
	if (size < site + sizeof(nop))
		return 0;
	if (memcmp(code + site, nop, sizeof(nop)) != 0 && !memchr(patches, code[site], sizeof(patches)))
		return 0;
	return site + sizeof(nop);
}

bool hook_site_is_idle(const uint8_t *code, size_t size)
{
	size_t end = hook_site_end(code, size);

	return end && !memcmp(code + end - sizeof(nop), nop, sizeof(nop));
}

/* Thousands of stubs are only a jump to some function. A hook's jump leads to generated code. */
static bool is_stub(struct host *host, uint64_t address, const uint8_t *site)
{
	const struct symbol *target;
	int32_t distance;

	if (*site != JUMP)
		return false;
	memcpy(&distance, site + 1, sizeof(distance));
	target = kernel_symbol_at(host, address + HOOK_SITE_SIZE + distance);
	return target && target->kind != SYMBOL_TRAMPOLINE;
}

/* A notrace function may begin with a call or a no-op too, and a trampoline would be patched over that no-op. */
bool has_hook_site(struct host *host, uint64_t start, const uint8_t *code, size_t size)
{
	size_t end = hook_site_end(code, size), site = end - HOOK_SITE_SIZE;
	const u64_vec *sites = kernel_ftrace_sites(host);

	if (!end)
		return false;
	if (sites->count)
		return ftrace_sites_hold(sites, start + site);
	return !is_stub(host, start + site, code + site);
}

/*
 * The kernel checks an instruction only when a process maps it, and then leaves the probe out in silence. It also
 * takes some vector instructions for the jumps that have the same opcode.
 */
bool uprobe_can_step(const uint8_t *code, size_t size)
{
	static const uint8_t harmless_prefixes[] = { 0x64, 0x65, 0x66, 0x67, 0xf2, 0xf3 };
	static const uint8_t refused[] = {
		0x26, 0x2e, 0x36, 0x3e, 0xf0,			/* segment and lock prefixes */
		0x9c,						/* pushf, which would save the trap flag of the step */
		0x62, 0xc4, 0xc5,				/* EVEX and VEX */
		0xcc, 0xcd, 0xcf, 0xf1, 0xf4, 0xfa, 0xfb, 0x8e, /* interrupts, hlt, and moves to a segment */
		0x6c, 0x6d, 0x6e, 0x6f, 0xe4, 0xe5, 0xe6, 0xe7, 0xec, 0xed, 0xee, 0xef, /* ports */
	};
	size_t at = 0;

	while (at < size && memchr(harmless_prefixes, code[at], sizeof(harmless_prefixes)))
		at++;
	return at < size && !memchr(refused, code[at], sizeof(refused));
}
