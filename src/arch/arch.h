/*
 * All that lbrtrace knows about the processor and the kernel's ways on it, as one constant table. A folder below arch/
 * defines it, and no other code names an instruction, a register or a relocation. Its functions take any bytes and any
 * name, since these may come from a file. arch/bpf.h is its counterpart for the BPF templates.
 */
#pragma once

#include "abi/hook.h"
#include "arch/computation.h"
#include "arch/piece.h"
#include "base/buffer.h"
#include "base/text.h"
#include "type/type.h"

/* That of a recording which names none. */
#define ARCH_OF_VERSION_1 "x86-64"
#define ARGUMENT_REGISTERS 6
#define SYSCALL_PARAMETERS_MAX 6
/* This much of a function holds its hook site. */
#define PROLOGUE_SIZE 16
/* The most bytes that a kprobe replaces. */
#define KPROBE_PATCH_MAX 5

enum argument_home {
	IN_REGISTERS, /* `index` is into `arguments`; a value of 9 to 16 bytes takes the next register too */
	ON_STACK,     /* `index` counts 8-byte words from the one after the return address */
	UNREACHABLE,  /* in a floating-point register, or the convention cannot be told */
};

struct argument_location {
	enum argument_home home;
	uint32_t index;
	uint32_t words;
	uint8_t empty_words, registers; /* in registers: the words of padding before those that take one */
	struct pieces pieces;		/* see match/arguments.h */
};

enum result_home {
	RESULT_NONE,
	RESULT_IN_REGISTERS, /* the first of `results`, and the second past 8 bytes */
	RESULT_IN_MEMORY,    /* the first of `results` points to it */
	RESULT_IN_PIECES,
	RESULT_UNREACHABLE,
};

enum thunk_kind {
	THUNK_NONE,
	THUNK_INDIRECT, /* stands in for an indirect call or jump */
	THUNK_RETURN,
};

struct syscall {
	int16_t number;
	int16_t number32, number_ilp32; /* -1 if such tasks have no call of this name */
	const char *name;
	const char *function;	/* the kernel's name for it, if that differs */
	const char *parameters; /* as C declares them; NULL if the kernel does not implement it */
};

/* Offsets among the saved registers. They are copied as one block, from the lowest that is needed to the highest. */
struct register_block {
	size_t first, end;
	size_t parameters[SYSCALL_PARAMETERS_MAX];
	size_t number; /* not every block reaches it */
};

/* How one kind of task makes system calls. */
struct syscall_convention {
	const char *stand_in; /* the name of the one probe for the calls whose layout is not known */
	const char *prefix;   /* of the kernel's function for a call */
	uint32_t argument_size;
	uint32_t mark;		     /* added to each number */
	struct register_block block; /* with the number */
};

struct arch {
	const char *name;	 /* in recordings */
	const char *description; /* in messages */

	/* Instructions. Where one is passed, `bytes` are those that it was decoded from. See also the wrappers below.
	 */
	bool (*decode)(const uint8_t *bytes, size_t size, uint64_t address, struct instruction *instruction);
	struct effects (*effects)(const uint8_t *bytes, size_t size);
	struct computation (*computation)(const uint8_t *bytes, size_t size);
	/* The mnemonic, padded if anything follows, and the operands. The caller names the target of a direct branch.
	 */
	void (*put_text)(struct buffer *out, const uint8_t *bytes, const struct instruction *instruction,
			 bool intel_syntax);
	/* Whether it is a no-op or a breakpoint, such as fill the space between functions. */
	bool (*is_filler)(const uint8_t *bytes, const struct instruction *instruction);
	/* The condition code of a conditional jump, as recordings hold it. False for a jump that tests a register. */
	bool (*branch_condition)(const uint8_t *bytes, const struct instruction *instruction, uint8_t *code);
	bool (*branch_is_taken)(uint8_t code, uint64_t flags);
	bool (*flags_meet)(enum condition condition, uint64_t flags); /* not for CONDITION_OTHER */
	/* Of an indirect call or jump. False if it has a form that `operand` cannot express. */
	bool (*branch_operand)(const uint8_t *bytes, const struct instruction *instruction,
			       struct target_operand *operand);
	/* If the instruction adds a register to the one that is `operand`, makes `operand` their sum. */
	bool (*fold_addition)(const uint8_t *bytes, const struct instruction *instruction,
			      struct target_operand *operand);
	uint8_t not_less_code; /* the condition code of a signed >= */
	uint8_t call_size,
		call_size_max;	  /* of a plain direct call, which is also a hook site's; of any call to a hook */
	uint8_t landing_pad_size; /* of what may come before a function's hook site */
	uint8_t breakpoint_size;
	uint8_t breakpoint_length; /* what perf wants as that of a hardware breakpoint on code */

	/* Registers, by number, and the calling convention. */
	uint8_t stack_pointer, frame_pointer, arguments[ARGUMENT_REGISTERS], results[2];
	uint16_t argument_set, caller_saved; /* CPU_BIT() of each */
	/* Where a probe's saved registers hold it. NO_REGISTER stays as it is. */
	uint8_t (*saved_at)(uint8_t number);
	uint8_t saved_instruction_pointer;
	const char *(*register_name)(uint8_t number);
	/* Where an operand is, as an assembler spells it. The size is left open. */
	struct piece (*operand_piece)(const char *text);
	const char *thread_pointer_name; /* in the kernel's thread_struct */
	struct {
		uint8_t stack_pointer, frame_pointer, return_address;
		uint8_t registers[CPU_REGISTER_COUNT]; /* by DWARF's number */
	} dwarf;
	struct {
		uint8_t registers[9]; /* of arguments, and of results */
		uint8_t goroutine;
	} go;
	/* `locations` has room for every parameter of `function`. */
	enum result_home (*locate_arguments)(const struct type *function, struct argument_location *locations);
	/*
	 * Why a BPF trampoline that carries `max_words` words of arguments cannot take this prototype, or NULL if it
	 * can: "it is variadic", "it returns a struct". In a trampoline each parameter takes `words` words, in order.
	 */
	const char *(*trampoline_obstacle)(const struct type *function, unsigned int max_words);

	/* What the name of a kernel symbol tells about its code. */
	enum thunk_kind (*thunk_kind)(const char *name);
	uint8_t (*thunk_register)(const char *name); /* that holds an indirect thunk's target, or NO_REGISTER */
	bool (*saves_every_register)(const char *name);
	bool (*enters_interrupt)(const char *name, uint64_t offset);
	bool (*leaves_interrupt)(const char *name); /* every way back into kernel code takes a condition in one */
	/* How the names start of the handlers by which one CPU runs a function for another, the entry first. */
	const char *call_interrupt[3];
	/* Globs, up to a NULL: where a device's interrupt comes in, what hands it on, and the traps of probes. */
	const char *interrupt_entries[3], *interrupt_plumbing[3], *probe_traps[3];

	/* The offset after the room that the compiler leaves for ftrace at a function's start; 0 if there is none. */
	size_t (*hook_site_end)(const uint8_t *code, size_t size);
	/* Whether that room is there, and still holds the no-op. */
	bool (*hook_site_is_idle)(const uint8_t *code, size_t size);
	/* Whether a uprobe on the instruction that `code` starts with works. */
	bool (*uprobe_can_step)(const uint8_t *code, size_t size);
	/* Whether the kernel accepts a kprobe on it, and then takes it for a jump. */
	bool (*kprobe_mistakes)(const uint8_t *bytes);
	uint16_t misjudged_codes; /* a bit for each condition code that the kprobes of some kernels get wrong */
	/* Takes a kprobe out of a copy of the text at `address`. Once it is optimized, it jumps to `detour`. */
	void (*kprobe_undo)(uint8_t *text, size_t size, uint64_t address, uint64_t detour, const uint8_t *original);

	struct {
		const struct syscall *table; /* by number, with gaps left out */
		const size_t *count;
		struct register_block block; /* of a known call */
		struct syscall_convention by_abi[ABI_COUNT];
		const char *compat_prefix; /* of all functions that the kernel generates for 32-bit tasks */
	} syscalls;

	struct {
		uint16_t machine;
		uint32_t absolute64, absolute32, ifunc_slot, jump_slot, data_slot; /* types of relocation */
		uint32_t cache_kind;						   /* of its libraries in ld.so.cache */
		const char *library_folders[2];
		/* Of each stub in the PLT section that starts with `code`. */
		size_t (*stub_size)(const uint8_t *code, size_t size);
		/* Whether `code` starts with a jump through a slot of the GOT, and through which. */
		bool (*stub_slot)(const uint8_t *code, size_t size, uint64_t address, uint64_t *slot);
		/* For code that gives a thread's variable: sets the slot that holds its offset, or else the offset. */
		bool (*thread_variable)(const uint8_t *code, size_t size, uint64_t address, uint64_t *slot,
					int64_t *offset);
	} elf;

	/* What the hypervisor calls itself, or "unknown". Only for a machine that has one. */
	const char *(*hypervisor_name)(struct arena *arena);
};

extern const struct arch arch;

/*
 * Decodes the start of `bytes`, which the program has at `address`. False if that is no instruction whose size is
 * certain, or is cut short. Recent results are remembered, so asking again is cheap.
 */
must_check static inline bool instruction_decode(const uint8_t *bytes, size_t size, uint64_t address,
						 struct instruction *instruction)
{
	return arch.decode(bytes, size, address, instruction);
}

/* `size` is the instruction's own. One that cannot be decoded clobbers everything but the stack pointer. */
static inline struct effects instruction_effects(const uint8_t *bytes, size_t size)
{
	return arch.effects(bytes, size);
}

/* Without the __pi_ of the second names that the kernel's position-independent startup code links against. */
static inline const char *kernel_plain_name(const char *name)
{
	return starts_with(name, "__pi_") ? name + strlen("__pi_") : name;
}
