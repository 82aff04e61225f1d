#include "host/kernel/symbol_iterator.h"

#include <errno.h>
#include <unistd.h>

#include "host/bpf/calls.h"
#include "host/kernel/types.h"

#define WORD ((int32_t)sizeof(uint64_t))
#define NAME_ROOM 512
#define OWNER_ROOM 56
#define READ_STEP 65536
#define EACH_BYTE UINT64_C(0x0101010101010101)

/* The name ends with the word that holds its zero. If there is an owner, OWNER_ROOM bytes with its name follow. */
struct symbol_record {
	uint64_t address;
	char type, has_owner;
	_Alignas(uint64_t) char name[];
};

/* Offsets in the kernel's struct kallsym_iter. */
struct iterator_layout {
	int32_t value, type, name, module_name, show_value;
};

enum {
	SEQUENCE = BPF_REG_6,
	SYMBOL = BPF_REG_7,
	RECORD = BPF_REG_8
};

static bool find_member(const struct type *iterator, const char *name, size_t size, int32_t *offset)
{
	struct member member;

	if (!iterator || !type_find_member(iterator, name, &member))
		return false;
	*offset = (int32_t)(member.bit_offset / 8);
	return member.type->size == size;
}

static bool find_layout(struct type_library *library, struct iterator_layout *layout)
{
	const struct type *iterator = type_library_find(library, "struct kallsym_iter");

	return find_member(iterator, "value", WORD, &layout->value) &&
	       find_member(iterator, "type", 1, &layout->type) &&
	       find_member(iterator, "name", NAME_ROOM, &layout->name) &&
	       find_member(iterator, "module_name", OWNER_ROOM, &layout->module_name) &&
	       find_member(iterator, "show_value", sizeof(int), &layout->show_value);
}

/* Leaves the value in R0. */
static void copy(struct assembler *out, uint32_t size, int32_t from, int32_t to)
{
	asm_load(out, size, BPF_REG_0, SYMBOL, from);
	asm_store(out, size, RECORD, to, BPF_REG_0);
}

/* As many bytes as R3 says. */
static void write_record(struct assembler *out)
{
	asm_alu(out, BPF_MOV, BPF_REG_1, SEQUENCE);
	asm_alu(out, BPF_MOV, BPF_REG_2, RECORD);
	asm_call(out, BPF_FUNC_seq_write);
}

/* Leaves the record's size in R3. */
static void copy_name(struct assembler *out, int32_t name)
{
	label_id copied = asm_label(out);

	asm_constant(out, BPF_REG_4, EACH_BYTE);
	asm_constant(out, BPF_REG_5, EACH_BYTE << 7);
	for (int32_t at = 0; at < NAME_ROOM; at += WORD) {
		copy(out, WORD, name + at, (int32_t)sizeof(struct symbol_record) + at);
		asm_constant(out, BPF_REG_3, sizeof(struct symbol_record) + at + WORD);
		/* Only a byte that is zero gains its top bit when one is taken from each. */
		asm_alu(out, BPF_MOV, BPF_REG_1, BPF_REG_0);
		asm_alu(out, BPF_SUB, BPF_REG_0, BPF_REG_4);
		asm_alu_imm(out, BPF_XOR, BPF_REG_1, -1);
		asm_alu(out, BPF_AND, BPF_REG_0, BPF_REG_1);
		asm_jump_if(out, BPF_JSET, BPF_REG_0, BPF_REG_5, copied);
	}
	asm_bind(out, copied);
}

static int load_iterator(uint32_t function, const struct iterator_layout *layout, int map)
{
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = BPF_TRACE_ITER, .attach_btf_id = function);
	cleanup(asm_free) struct assembler out = { 0 };
	label_id end = asm_label(&out);

	/* The context points to the iterator's own data, which begin with the sequence, and to the symbol. */
	asm_load(&out, WORD, SEQUENCE, BPF_REG_1, 0);
	asm_load(&out, WORD, SEQUENCE, SEQUENCE, 0);
	asm_load(&out, WORD, SYMBOL, BPF_REG_1, WORD);
	asm_jump_if_imm(&out, BPF_JEQ, SYMBOL, 0, end);
	asm_load(&out, sizeof(int), BPF_REG_0, SYMBOL, layout->show_value);
	asm_jump_if_imm(&out, BPF_JEQ, BPF_REG_0, 0, end);
	asm_map_value(&out, RECORD, map, 0);
	copy(&out, WORD, layout->value, offsetof(struct symbol_record, address));
	copy(&out, 1, layout->type, offsetof(struct symbol_record, type));
	copy(&out, 1, layout->module_name, offsetof(struct symbol_record, has_owner));
	copy_name(&out, layout->name);
	write_record(&out);
	asm_load(&out, 1, BPF_REG_0, RECORD, offsetof(struct symbol_record, has_owner));
	asm_jump_if_imm(&out, BPF_JEQ, BPF_REG_0, 0, end);
	for (int32_t at = 0; at < OWNER_ROOM; at += WORD)
		copy(&out, WORD, layout->module_name + at, at);
	asm_constant(&out, BPF_REG_3, OWNER_ROOM);
	write_record(&out);
	asm_bind(&out, end);
	asm_return(&out, 0);
	return asm_finish(&out) ? load_own_program(BPF_PROG_TYPE_TRACING, "lbrtrace_names", &out.code, &options) : -1;
}

/* The kernel hands over whole records, given room for all that it has ready. */
static bool read_records(int iterator, bool with_vmlinux, struct kallsyms *table)
{
	cleanup_free char *bytes = xmalloc(READ_STEP + 1);
	ssize_t size;

	while ((size = TEMP_FAILURE_RETRY(read(iterator, bytes, READ_STEP))) > 0) {
		bytes[size] = '\0';
		for (const char *at = bytes; at < bytes + size;) {
			const struct symbol_record *record = (const void *)at;
			size_t length = strlen(record->name);
			const char *owner = record->name + length / WORD * WORD + WORD;

			at = owner + (record->has_owner ? OWNER_ROOM : 0);
			if (record->has_owner || with_vmlinux)
				kallsyms_add(table, record->address, record->type, record->name, length,
					     record->has_owner ? owner : NULL);
		}
	}
	return !size;
}

bool symbols_iterate(struct host *host, bool with_vmlinux, struct kallsyms *table)
{
	struct type_library *library = *host->root ? NULL : kernel_types_in_sysfs(host);
	uint32_t function = library ? type_library_function(library, "bpf_iter_ksym", NULL) : 0;
	struct iterator_layout layout;
	cleanup_close int map = function && find_layout(library, &layout)
					? bpf_map_create(BPF_MAP_TYPE_ARRAY, "lbrtrace_names", sizeof(uint32_t),
							 sizeof(struct symbol_record) + NAME_ROOM, 1, NULL)
					: -1;
	cleanup_close int program = map < 0 ? -1 : load_iterator(function, &layout, map);
	cleanup_close int link = program < 0 ? -1 : bpf_link_create(program, 0, BPF_TRACE_ITER, NULL);
	cleanup_close int iterator = link < 0 ? -1 : bpf_iter_create(link);

	*table = (struct kallsyms){ 0 };
	if (iterator < 0)
		return false;
	if (!read_records(iterator, with_vmlinux, table) || !table->entries.count) {
		kallsyms_free(table);
		return false;
	}
	kallsyms_finish(table);
	return true;
}
