/* SPDX-License-Identifier: GPL-2.0 */
/* What expressions are tested on. The module, the test interpreter and the C oracle all include it. */
#pragma once

enum specimen_level {
	LEVEL_LOW,
	LEVEL_HIGH = 200,
};

enum specimen_slope {
	SLOPE_DOWN = -7,
	SLOPE_UP = 9,
};

struct specimen_node {
	short weight;
	unsigned int key;
	const struct specimen_node *next;
};

struct __attribute__((packed)) specimen_packed {
	unsigned char lead;
	int askew;
	unsigned int low : 3;
	long across : 45;
};

union specimen_word {
	unsigned int whole;
	short halves[2];
	unsigned char bytes[4];
};

struct specimen_range {
	short ends[2];
	int bias : 11;
	unsigned int span : 21;
};

struct specimen_operands {
	signed char i8;
	unsigned char n8;
	short i16;
	unsigned short n16;
	int i32, least32, zero;
	unsigned int n32;
	long i64, least64;
	unsigned long long n64;
	_Bool yes, no;
	enum specimen_level level;
	enum specimen_slope slope;
	int sign : 1, i5 : 5;
	unsigned int bit : 1, n7 : 7, n31 : 31, full : 32;
	long i40 : 40;
	unsigned long n9 : 9, n63 : 63;
	_Bool flag : 1;
	enum specimen_level level8 : 8;
	union {
		unsigned long both;
		struct {
			int lower;
			unsigned short upper, top : 13;
		};
	};
	struct specimen_packed packed;
	union specimen_word word;
	int numbers[4];
	struct {
		signed char cells[4];
	} rows[2];
	struct specimen_node nodes[2];
	const struct specimen_node *ring, *none;
	const void *opaque;
	char name[8], unended[4], after[4];
	const char *text;
	unsigned short port;
	unsigned int address;
	unsigned char address6[16], station[6];
};

static const struct specimen_operands operands = {
	.i8 = -128,
	.n8 = 251,
	.i16 = -12345,
	.n16 = 65535,
	.i32 = -1000003,
	.least32 = -0x7fffffff - 1,
	.n32 = 0xfedcba98,
	.i64 = -0x123456789abcd,
	.least64 = -0x7fffffffffffffff - 1,
	.n64 = 0xf0e1d2c3b4a59687,
	.yes = 1,
	.level = LEVEL_HIGH,
	.slope = SLOPE_DOWN,
	.sign = -1,
	.i5 = -11,
	.bit = 1,
	.n7 = 100,
	.n31 = 0x7654321f,
	.full = 0x87654321,
	.i40 = -0x7123456789,
	.n9 = 300,
	.n63 = 0x7edcba9876543210,
	.flag = 1,
	.level8 = LEVEL_HIGH,
	.both = 0x9abcdef0fedc1234,
	.packed = { 7, -70000, 5, -0xabcdef01234 },
	.word = { 0x80f17f02 },
	.numbers = { 3, -1, 0x7fffffff, -40 },
	.rows = { { { 1, -2, 3, -4 } }, { { 127, 0, -128, 8 } } },
	.nodes = { { -5, 0x80000001, &operands.nodes[1] }, { 600, 17, &operands.nodes[0] } },
	.ring = &operands.nodes[1],
	.opaque = &operands.nodes[0],
	.name = "eth0",
	.unended = { 'f', 'u', 'l', 'l' },
	.after = "xyz",
	.text = "/var/log/syslog.1",
	.port = 0x901f,
	.address = 0x010200c0,
	.address6 = { 0x20, 0x01, 0x0d, 0xb8, [15] = 1 },
	.station = { 0x02, 0x00, 0x5e, 0x10, 0xab, 0xff },
};

/* The parameters of specimen_examine(), but for the first. */
static const struct specimen_arguments {
	const struct specimen_operands *s;
	signed char tiny;
	unsigned short small;
	unsigned long huge;
	struct specimen_range range;
} arguments = { &operands, -3, 40000, 0x8000000000000005, { { -9, 77 }, -1000, 0x1abcde } };
