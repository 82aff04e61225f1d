/* The table for x86-64, with what Linux and the linkers do on it: hook sites, probes, thunks, system calls, the PLT. */
#include <asm/unistd.h>
#include <cpuid.h>
#include <elf.h>
#include <sys/user.h>

#include "arch/x86/x86.h"

#define CALL_SIZE 5
#define HYPERVISOR_LEAF 0x40000000
#define ARGUMENT_SET                                                                                                   \
	(CPU_BIT(CPU_DI) | CPU_BIT(CPU_SI) | CPU_BIT(CPU_DX) | CPU_BIT(CPU_CX) | CPU_BIT(CPU_R8) | CPU_BIT(CPU_R9))
#define SYSCALL_BLOCK(end)                                                                                             \
	{ SAVED(r10),                                                                                                  \
	  SAVED(end),                                                                                                  \
	  { SAVED(rdi), SAVED(rsi), SAVED(rdx), SAVED(r10), SAVED(r8), SAVED(r9) },                                    \
	  SAVED(orig_rax) }
/* The registers that the kernel saves start like the ones that ptrace shows. */
#define SAVED(name) offsetof(struct user_regs_struct, name)

static const struct {
	const char *name;
	uint8_t offset;
} registers[] = {
	{ "rax", SAVED(rax) }, { "rcx", SAVED(rcx) }, { "rdx", SAVED(rdx) }, { "rbx", SAVED(rbx) },
	{ "rsp", SAVED(rsp) }, { "rbp", SAVED(rbp) }, { "rsi", SAVED(rsi) }, { "rdi", SAVED(rdi) },
	{ "r8", SAVED(r8) },   { "r9", SAVED(r9) },   { "r10", SAVED(r10) }, { "r11", SAVED(r11) },
	{ "r12", SAVED(r12) }, { "r13", SAVED(r13) }, { "r14", SAVED(r14) }, { "r15", SAVED(r15) },
	{ "rip", SAVED(rip) },
};

static uint8_t saved_at(uint8_t number)
{
	return number < COUNT_OF(registers) ? registers[number].offset : NO_REGISTER;
}

static const char *register_name(uint8_t number)
{
	return registers[number].name;
}

static enum thunk_kind thunk_kind(const char *name)
{
	static const char *const returns[] = {
		"__x86_return_",     "its_return_thunk", "call_depth_return_thunk", "retbleed_return_thunk",
		"srso_return_thunk", "srso_safe_ret",	 "srso_alias_return_thunk", "srso_alias_safe_ret",
	};

	name = kernel_plain_name(name);
	for (size_t i = 0; i < COUNT_OF(returns); i++)
		if (*name == *returns[i] && starts_with(name, returns[i]))
			return THUNK_RETURN;
	return starts_with(name, "__x86_indirect_") ? THUNK_INDIRECT : THUNK_NONE;
}

static uint8_t thunk_register(const char *name)
{
	for (size_t number = 0; number < INSTRUCTION_POINTER; number++)
		if (text_equal(registers[number].name, strrchr(name, '_') + 1))
			return number;
	return NO_REGISTER;
}

/* The kernel calls these from inline assembly. */
static bool saves_every_register(const char *name)
{
	return strstr(name, "preempt_schedule") && (ends_with(name, "_thunk") || starts_with(name, "__SCT__"));
}

/* A table of vectors has many entry points, but a handler only its start. */
static bool enters_interrupt(const char *name, uint64_t offset)
{
	if (*name == 'a')
		return !offset && (starts_with(name, "asm_exc_") || starts_with(name, "asm_sysvec_"));
	return starts_with(name, "irq_entries_start") || starts_with(name, "spurious_entries_start");
}

static bool leaves_interrupt(const char *name)
{
	return starts_with(name, "error_return") || starts_with(name, "paranoid_exit") ||
	       starts_with(name, "asm_exc_") || starts_with(name, "irqentry_");
}

#define CALL 0xe8
#define JUMP 0xe9
#define BREAKPOINT 0xcc

static const uint8_t nop[CALL_SIZE] = { 0x0f, 0x1f, 0x44, 0x00, 0x00 };

static size_t hook_site_end(const uint8_t *code, size_t size)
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

static bool hook_site_is_idle(const uint8_t *code, size_t size)
{
	size_t end = hook_site_end(code, size);

	return end && !memcmp(code + end - sizeof(nop), nop, sizeof(nop));
}

/*
 * The kernel checks an instruction only when a process maps it, and then leaves the probe out in silence. It also
 * takes some vector instructions for the jumps that have the same opcode.
 */
static bool uprobe_can_step(const uint8_t *code, size_t size)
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

/* EVEX and VEX: some vector instructions have the opcodes of jumps. */
static bool kprobe_mistakes(const uint8_t *bytes)
{
	return *bytes == 0x62 || *bytes == 0xc4 || *bytes == 0xc5;
}

/* Where the instruction of `size` bytes leads that ends in a 32-bit distance. */
static uint64_t relative_target(const uint8_t *code, size_t size, uint64_t address)
{
	int32_t distance;

	memcpy(&distance, code + size - sizeof(distance), sizeof(distance));
	return address + size + (uint64_t)(int64_t)distance;
}

/* A kprobe replaces one byte by a breakpoint or, once it is optimized, five by a jump. */
static void kprobe_undo(uint8_t *text, size_t size, uint64_t address, uint64_t detour, const uint8_t *original)
{
	if (size >= CALL_SIZE && (*text == JUMP || *text == BREAKPOINT) &&
	    relative_target(text, CALL_SIZE, address) == detour)
		memcpy(text, original, CALL_SIZE);
	if (*text == BREAKPOINT && *original)
		*text = *original;
}

/* A stub that is never bound lazily is only the jump and a two-byte no-op. */
static size_t stub_size(const uint8_t *code, size_t size)
{
	return size >= 8 && code[0] == 0xff && code[1] == 0x25 && code[7] == 0x90 ? 8 : 16;
}

static bool stub_slot(const uint8_t *code, size_t size, uint64_t address, uint64_t *slot)
{
	if (size < 6 || code[0] != 0xff || code[1] != 0x25)
		return false;
	*slot = relative_target(code, 6, address);
	return true;
}

/* The offset goes to rax by a mov or an add, from a slot or as a constant. */
static bool thread_variable(const uint8_t *code, size_t size, uint64_t address, uint64_t *slot, int64_t *offset)
{
	struct instruction instruction;

	for (size_t at = 0; at < size && instruction_decode(code + at, size - at, address + at, &instruction);
	     at += instruction.size) {
		if (instruction.size != 7 || code[at] != 0x48)
			continue;
		if (code[at + 2] == 0x05 && (code[at + 1] == 0x8b || code[at + 1] == 0x03))
			*slot = relative_target(code + at, instruction.size, address + at);
		else if (code[at + 2] == 0xc0 && (code[at + 1] == 0xc7 || code[at + 1] == 0x81))
			*offset = (int64_t)relative_target(code + at, instruction.size, -(uint64_t)instruction.size);
		return *slot || *offset;
	}
	return false;
}

static const char *hypervisor_name(struct arena *arena)
{
	uint32_t last_leaf, name[3];

	__cpuid(HYPERVISOR_LEAF, last_leaf, name[0], name[1], name[2]);
	if (last_leaf < HYPERVISOR_LEAF || !name[0])
		return "unknown";
	return arena_strndup(arena, (const char *)name, strnlen((const char *)name, sizeof(name)));
}

const struct arch arch = {
	.name = "x86-64",
	.description = "64-bit x86",

	.decode = x86_decode,
	.effects = x86_effects,
	.computation = x86_computation,
	.put_text = x86_put_text,
	.is_filler = x86_is_filler,
	.branch_condition = x86_branch_condition,
	.branch_is_taken = x86_branch_is_taken,
	.flags_meet = x86_flags_meet,
	.branch_operand = x86_branch_operand,
	.fold_addition = x86_fold_addition,
	.not_less_code = 0xd,
	.call_size = CALL_SIZE,
	.call_size_max = 7,
	.landing_pad_size = 4,
	.breakpoint_length = sizeof(long),
	.breakpoint_size = 1,

	.stack_pointer = CPU_SP,
	.frame_pointer = CPU_BP,
	.arguments = { CPU_DI, CPU_SI, CPU_DX, CPU_CX, CPU_R8, CPU_R9 },
	.results = { CPU_AX, CPU_DX },
	.argument_set = ARGUMENT_SET,
	.caller_saved = ARGUMENT_SET | CPU_BIT(CPU_AX) | CPU_BIT(CPU_R10) | CPU_BIT(CPU_R11),
	.saved_at = saved_at,
	.saved_instruction_pointer = SAVED(rip),
	.register_name = register_name,
	.operand_piece = x86_operand_piece,
	.thread_pointer_name = "fsbase",
	.dwarf.stack_pointer = 7,
	.dwarf.frame_pointer = 6,
	.dwarf.return_address = 16,
	.dwarf.registers = { CPU_AX, CPU_DX, CPU_CX, CPU_BX, CPU_SI, CPU_DI, CPU_BP, CPU_SP, 8, 9, 10, 11, 12, 13, 14,
			     15 },
	.go = { { CPU_AX, CPU_BX, CPU_CX, CPU_DI, CPU_SI, CPU_R8, CPU_R9, CPU_R10, CPU_R11 }, CPU_R14 },
	.locate_arguments = x86_locate_arguments,
	.trampoline_obstacle = x86_trampoline_obstacle,

	.thunk_kind = thunk_kind,
	.thunk_register = thunk_register,
	.saves_every_register = saves_every_register,
	.enters_interrupt = enters_interrupt,
	.leaves_interrupt = leaves_interrupt,
	.call_interrupt = { "asm_sysvec_call_function", "sysvec_call_function", "__sysvec_call_function" },

	.interrupt_entries = { "asm_sysvec_*", "asm_common_interrupt" },
	.interrupt_plumbing = { "*sysvec_*", "*common_interrupt" },
	.probe_traps = { "*int3*", "*exc_debug*" },

	.hook_site_end = hook_site_end,
	.hook_site_is_idle = hook_site_is_idle,
	.uprobe_can_step = uprobe_can_step,
	.kprobe_mistakes = kprobe_mistakes,
	.misjudged_codes = 1 << 0xe | 1 << 0xf, /* jle and jg */
	.kprobe_undo = kprobe_undo,

	.syscalls.table = syscall_table,
	.syscalls.count = &syscall_table_count,
	.syscalls.block = SYSCALL_BLOCK(orig_rax),
	.syscalls.by_abi[ABI_64] = { "syscall_other", "__x64_sys_", 8, 0, SYSCALL_BLOCK(rip) },
	.syscalls.by_abi[ABI_32] = { "syscall32",
				     "__ia32_sys_",
				     4,
				     0,
				     { SAVED(rbp),
				       SAVED(rip),
				       { SAVED(rbx), SAVED(rcx), SAVED(rdx), SAVED(rsi), SAVED(rdi), SAVED(rbp) },
				       SAVED(orig_rax) } },
	.syscalls.by_abi[ABI_ILP32] = { "syscallx32", "__x64_sys_", 8, __X32_SYSCALL_BIT, SYSCALL_BLOCK(rip) },
	.syscalls.compat_prefix = "__ia32_",

	.elf = { EM_X86_64,
		 R_X86_64_64,
		 R_X86_64_32,
		 R_X86_64_IRELATIVE,
		 R_X86_64_JUMP_SLOT,
		 R_X86_64_GLOB_DAT,
		 0x303,
		 { "/usr/lib/x86_64-linux-gnu", "/lib/x86_64-linux-gnu" },
		 stub_size,
		 stub_slot,
		 thread_variable },

	.hypervisor_name = hypervisor_name,
};
