/* Reads the operands that the notes of USDT probes hold, in AT&T syntax. */
#include "arch/x86/x86.h"

/* Of the first `length` characters. The second byte of a register, such as ah, has none. */
static uint8_t register_named(const char *name, size_t length)
{
	static const char *const old_names[] = {
		"rax eax ax al",  "rcx ecx cx cl",  "rdx edx dx dl",  "rbx ebx bx bl",
		"rsp esp sp spl", "rbp ebp bp bpl", "rsi esi si sil", "rdi edi di dil"
	};
	unsigned long number = *name == 'r' ? strtoul(name + 1, NULL, 10) : 0;

	if (number >= CPU_R8 && number < CPU_REGISTER_COUNT && length <= strlen("r15d"))
		return number;
	for (size_t i = 0; i < COUNT_OF(old_names); i++)
		for (const char *word = old_names[i]; *word; word += strcspn(word, " "), word += !!*word)
			if (strcspn(word, " ") == length && !strncmp(word, name, length))
				return i;
	return CPU_NO_REGISTER;
}

struct piece x86_operand_piece(const char *text)
{
	char *rest;
	struct piece piece = { .number = strtoll(text + (*text == '$'), &rest, 0), .base = CPU_NO_REGISTER };

	if (*text == '$' && !*rest)
		return (struct piece){ PIECE_CONSTANT, .number = piece.number };
	if (*text == '%')
		piece.base = register_named(text + 1, strlen(text + 1));
	else if (starts_with(rest, "(%") && ends_with(rest, ")"))
		piece.base = register_named(rest + strlen("(%"), strlen(rest) - strlen("(%)"));
	piece.home = piece.base == CPU_NO_REGISTER ? PIECE_OUT_OF_REACH : *text == '%' ? PIECE_REGISTER : PIECE_MEMORY;
	return piece;
}
