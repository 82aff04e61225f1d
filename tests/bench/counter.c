/*
 * A plugin for QEMU 7.2 that counts every instruction of the guest by its address, with interrupts on or off.
 * At each mark that `measure` executes, it writes the counts since the last mark to a file and starts anew.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MARK "\x0f\x1f\x80LBR"
#define MARK_SIZE 7

/* Debian 12 has no qemu-plugin.h. */
struct qemu_plugin_tb;
struct qemu_plugin_insn;
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*callback)(uint64_t, struct qemu_plugin_tb *));
void qemu_plugin_register_vcpu_tb_exec_inline(struct qemu_plugin_tb *code, int operation, void *sum, uint64_t term);
void qemu_plugin_register_vcpu_insn_exec_cb(struct qemu_plugin_insn *instruction,
					    void (*callback)(unsigned int, void *), int flags, void *context);
size_t qemu_plugin_tb_n_insns(const struct qemu_plugin_tb *code);
uint64_t qemu_plugin_tb_vaddr(const struct qemu_plugin_tb *code);
struct qemu_plugin_insn *qemu_plugin_tb_get_insn(const struct qemu_plugin_tb *code, size_t index);
const void *qemu_plugin_insn_data(const struct qemu_plugin_insn *instruction);
size_t qemu_plugin_insn_size(const struct qemu_plugin_insn *instruction);

int qemu_plugin_version = 1;

struct block {
	uint64_t address, instructions;
	struct block *next;
};

static struct block *blocks;
static const char *folder;

static void write_counts(unsigned int cpu, void *phase)
{
	char path[4096];
	FILE *file;

	(void)cpu;
	snprintf(path, sizeof(path), "%s/counts-%c", folder, *(char *)phase);
	file = fopen(path, "we");
	if (!file)
		abort();
	for (struct block *block = blocks; block; block = block->next) {
		if (block->instructions)
			fprintf(file, "%" PRIx64 " %" PRIu64 "\n", block->address, block->instructions);
		block->instructions = 0;
	}
	fclose(file);
}

static void instrument(uint64_t id, struct qemu_plugin_tb *code)
{
	size_t count = qemu_plugin_tb_n_insns(code);
	struct block *block = malloc(sizeof(*block));

	(void)id;
	if (!block)
		abort();
	*block = (struct block){ qemu_plugin_tb_vaddr(code), 0, blocks };
	blocks = block;
	qemu_plugin_register_vcpu_tb_exec_inline(code, 0, &block->instructions, count);
	for (size_t i = 0; i < count; i++) {
		struct qemu_plugin_insn *instruction = qemu_plugin_tb_get_insn(code, i);
		const char *bytes = qemu_plugin_insn_data(instruction);

		if (qemu_plugin_insn_size(instruction) == MARK_SIZE && !memcmp(bytes, MARK, MARK_SIZE - 1))
			qemu_plugin_register_vcpu_insn_exec_cb(instruction, write_counts, 0,
							       strndup(bytes + MARK_SIZE - 1, 1));
	}
}

/* Its one argument is folder=PATH. */
int qemu_plugin_install(uint64_t id, const void *machine, int argc, char **argv)
{
	(void)machine;
	if (argc != 1 || !strchr(argv[0], '='))
		return 1;
	folder = strdup(strchr(argv[0], '=') + 1);
	qemu_plugin_register_vcpu_tb_trans_cb(id, instrument);
	return 0;
}
