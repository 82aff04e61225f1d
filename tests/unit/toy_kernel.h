/* A kernel of a few functions, whose code is no-ops but for the branches that a test says it took. */
#pragma once

#include <linux/perf_event.h>
#include <string.h>

#include "event/catalog.h"

#define TOY_SIZE 0x100
#define TOY(index) (UINT64_C(0xffffffff81000000) + UINT64_C(0x2000) * (index))

#define CALLER TOY(0)
#define TRACED TOY(1)
#define COLD TOY(2)
#define CALLEE TOY(3)
#define ENTER TOY(4)
#define LEAVE TOY(5)
#define UNLOCK TOY(6)
#define DRIVER TOY(7)
#define RETHOOK TOY(8)
#define HANDLER TOY(9)
#define RETPOLINE TOY(10)
#define RETURN_THUNK TOY(11)
#define INTERRUPT TOY(12)
#define PROGRAM TOY(13)
#define TRAMPOLINE TOY(14)
#define NAMELESS TOY(15)
#define ITS_THUNK TOY(16)

/* A list of these is oldest first, and ends with a zeroed one. */
struct hop {
	unsigned int type; /* PERF_BR_* */
	uint64_t from, to;
};

static inline void toy_assemble(uint8_t *code, const struct hop *hop)
{
	static const struct {
		char opcode[3];
		bool direct;
	} forms[PERF_BR_MAX] = {
		[PERF_BR_COND] = { "\x0f\x84", true }, [PERF_BR_UNCOND] = { "\xe9", true },
		[PERF_BR_CALL] = { "\xe8", true },     [PERF_BR_IND] = { "\xff\xe0", false },
		[PERF_BR_RET] = { "\xc3", false },     [PERF_BR_ERET] = { "\x48\xcf", false },
		[PERF_BR_IRQ] = { "", false },
	};
	size_t size = strlen(forms[hop->type].opcode);
	uint32_t distance = hop->to - hop->from - size - sizeof(distance);

	memcpy(code, forms[hop->type].opcode, size);
	if (forms[hop->type].direct)
		memcpy(code + size, &distance, sizeof(distance));
}

/* Trampolines have no code. */
static inline struct catalog *toy_kernel(const struct hop *hops)
{
	static const char *const names[] = {
		"caller",
		"traced",
		"traced.cold",
		"callee",
		"__bpf_prog_enter_recur",
		"__bpf_prog_exit_recur",
		"__rcu_read_unlock",
		"driver",
		"arch_rethook_trampoline",
		"rethook_trampoline_handler",
		"__x86_indirect_thunk_rax",
		"__x86_return_thunk",
		"asm_sysvec_apic_timer_interrupt",
		"lbrtrace_exit",
		"bpf_trampoline_1",
	};
	struct catalog *catalog = catalog_new();

	for (size_t i = 0; i < COUNT_OF(names); i++) {
		struct symbol symbol = { .name = names[i], .start = TOY(i), .size = TOY_SIZE };
		uint8_t code[TOY_SIZE];

		if (symbol.start >= PROGRAM)
			symbol.kind = symbol.start == PROGRAM ? SYMBOL_BPF : SYMBOL_TRAMPOLINE;
		catalog_add_symbol(catalog, &symbol);
		memset(code, 0x90, sizeof(code));
		for (const struct hop *hop = hops; hop && hop->from; hop++)
			if (hop->from - symbol.start < TOY_SIZE)
				toy_assemble(&code[hop->from - symbol.start], hop);
		if (symbol.kind != SYMBOL_TRAMPOLINE)
			catalog_add_code(catalog, symbol.start, code, sizeof(code));
	}
	return catalog;
}
