/* The layout of an x86-64 instruction, which gives its size without knowing what it does. */
#include "arch/x86/x86.h"

#include <string.h>

#include "arch/instruction.h"
#include "base/bits.h"
#include "base/cursor.h"

#define REX_W 8

/*
 * What follows each opcode.
 *   .  nothing         m  ModRM                     r  a ModRM that always names registers
 *   b  1 byte          B  ModRM and 1 byte          t  ModRM, and for TEST 1 byte
 *   z  2 or 4 bytes    Z  ModRM and 2 or 4 bytes    T  ModRM, and for TEST 2 or 4 bytes
 *   w  2 bytes         e  3 bytes                   v  2, 4 or 8 bytes
 *   j  a displacement  a  an address                -  not an opcode
 */
static const char plain_forms[] = "mmmmbz--mmmmbz--"
				  "mmmmbz--mmmmbz--"
				  "mmmmbz--mmmmbz--"
				  "mmmmbz--mmmmbz--"
				  "----------------"
				  "................"
				  "---m----zZbB...."
				  "bbbbbbbbbbbbbbbb"
				  "BZ-Bmmmmmmmmmmmm"
				  "..........-....."
				  "aaaa....bz......"
				  "bbbbbbbbvvvvvvvv"
				  "BBw.--BZe.w..b-."
				  "mmmm---.mmmmmmmm"
				  "bbbbbbbbjj-b...."
				  "-.--..tT......mm";

static const char escaped_forms[] = "mmmm-.....-.-m.B"
				    "mmmmmmmmmmmmmmmm"
				    "rrrr----mmmmmmmm"
				    "......-.--------"
				    "mmmmmmmmmmmmmmmm"
				    "mmmmmmmmmmmmmmmm"
				    "mmmmmmmmmmmmmmmm"
				    "BBBBmmm.mm--mmmm"
				    "jjjjjjjjjjjjjjjj"
				    "mmmmmmmmmmmmmmmm"
				    "...mBm--...mBmmm"
				    "mmmmmmmmmmBmmmmm"
				    "mmBmBBBm........"
				    "mmmmmmmmmmmmmmmm"
				    "mmmmmmmmmmmmmmmm"
				    "mmmmmmmmmmmmmmmm";

_Static_assert(sizeof(plain_forms) == 257 && sizeof(escaped_forms) == 257, "one form for each opcode");

struct reader {
	struct cursor cursor;
	struct x86_encoding *encoding;
	bool short_operand, short_address;
};

static uint8_t next_byte(struct reader *reader)
{
	return (uint8_t)cursor_integer(&reader->cursor, 1);
}

/* Returns the byte after them. */
static uint8_t read_prefixes(struct reader *reader)
{
	static const uint8_t prefixes[] = { 0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65, 0x66, 0x67, 0xf0, 0xf2, 0xf3 };
	struct x86_encoding *encoding = reader->encoding;
	uint8_t byte;

	while (memchr(prefixes, byte = next_byte(reader), sizeof(prefixes))) {
		reader->short_operand |= byte == 0x66;
		reader->short_address |= byte == 0x67;
		if (byte == 0xf2 || byte == 0xf3 || (byte == 0x66 && !encoding->prefix))
			encoding->prefix = byte;
	}
	if ((byte & 0xf0) != 0x40)
		return byte;
	encoding->rex = byte;
	reader->short_operand &= !(byte & REX_W);
	return next_byte(reader);
}

static char read_vector_opcode(struct reader *reader, uint8_t lead)
{
	struct x86_encoding *encoding = reader->encoding;
	bool is_evex = lead == 0x62;
	uint8_t first = next_byte(reader), second = lead == 0xc5 ? 0 : next_byte(reader);
	unsigned int table = lead == 0xc5 ? 1 : first & (is_evex ? 0x0f : 0x1f);

	if (is_evex)
		next_byte(reader);
	encoding->map = is_evex ? MAP_EVEX : MAP_VEX;
	encoding->opcode = next_byte(reader);
	if (encoding->prefix || encoding->rex || (is_evex && !(second & 4)))
		return '-';
	if (table == 1 && encoding->opcode == 0x77)
		return is_evex ? '-' : '.';
	if (table == 1)
		return escaped_forms[encoding->opcode] == 'B' ? 'B' : 'm';
	if (table == 3)
		return 'B';
	return table == 2 || (is_evex && (table == 5 || table == 6)) ? 'm' : '-';
}

/* Returns its form. */
static char read_opcode(struct reader *reader)
{
	struct x86_encoding *encoding = reader->encoding;
	uint8_t byte = read_prefixes(reader);

	if (byte == 0xc4 || byte == 0xc5 || byte == 0x62)
		return read_vector_opcode(reader, byte);
	encoding->opcode = byte;
	if (byte != 0x0f)
		return plain_forms[byte];
	byte = next_byte(reader);
	if (byte == 0x38 || byte == 0x3a) {
		encoding->map = byte == 0x38 ? MAP_0F38 : MAP_0F3A;
		encoding->opcode = next_byte(reader);
		return byte == 0x38 ? 'm' : 'B';
	}
	encoding->map = MAP_0F;
	encoding->opcode = byte;
	return escaped_forms[byte];
}

static void skip_memory_operand(struct reader *reader)
{
	unsigned int mode = reader->encoding->modrm >> 6, base = reader->encoding->modrm & 7;

	if (mode == 3)
		return;
	if (base == 4)
		base = next_byte(reader) & 7;
	if (mode || base == 5)
		cursor_bytes(&reader->cursor, mode == 1 ? 1 : 4);
}

static size_t immediate_size(const struct reader *reader, char form)
{
	size_t word = reader->short_operand ? 2 : 4;
	bool is_test = x86_modrm_reg(reader->encoding) < 2;

	switch (form) {
	case 'b':
	case 'B':
		return 1;
	case 'w':
		return 2;
	case 'e':
		return 3;
	case 'j':
	case 'z':
	case 'Z':
		return word;
	case 'v':
		return reader->encoding->rex & REX_W ? 8 : word;
	case 'a':
		return reader->short_address ? 4 : 8;
	case 't':
		return is_test;
	case 'T':
		return is_test ? word : 0;
	default:
		return 0;
	}
}

bool x86_measure(const uint8_t *bytes, size_t size, struct x86_encoding *encoding)
{
	struct reader reader = { .cursor = cursor_over(bytes, MIN(size, INSTRUCTION_MAX)), .encoding = encoding };
	size_t immediate;
	char form;

	*encoding = (struct x86_encoding){ 0 };
	form = read_opcode(&reader);
	/* AMD gives a branch with the prefix 0x66 a 16-bit displacement; Intel does not. */
	if (form == '-' || (form == 'j' && reader.short_operand))
		return false;
	if (strchr("mrBZtT", form))
		encoding->modrm = next_byte(&reader);
	if (strchr("mBZtT", form))
		skip_memory_operand(&reader);
	immediate = immediate_size(&reader, form);
	encoding->immediate = sign_extended(cursor_integer(&reader.cursor, immediate), immediate);
	encoding->size = (uint8_t)(MIN(size, INSTRUCTION_MAX) - reader.cursor.left);
	return !reader.cursor.failed;
}
