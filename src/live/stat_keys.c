#include "live/stat_keys.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "host/bpf/calls.h"

#define NO_ROW 0

/* It returns the row of the key in the map `wanted`, and removes that key from the table. */
static int load_taker(int table, int wanted)
{
	cleanup(asm_free) struct assembler out = { 0 };
	label_id failed = asm_label(&out);

	asm_map(&out, BPF_REG_1, table);
	asm_map_value(&out, BPF_REG_2, wanted, 0);
	asm_call(&out, BPF_FUNC_map_lookup_elem);
	asm_jump_if_imm(&out, BPF_JEQ, BPF_REG_0, 0, failed);
	asm_load(&out, sizeof(uint32_t), BPF_REG_6, BPF_REG_0, 0);
	asm_map(&out, BPF_REG_1, table);
	asm_map_value(&out, BPF_REG_2, wanted, 0);
	asm_call(&out, BPF_FUNC_map_delete_elem);
	asm_extend(&out, BPF_REG_0, sizeof(int), false);
	asm_jump_if_imm(&out, BPF_JNE, BPF_REG_0, 0, failed);
	asm_alu(&out, BPF_MOV, BPF_REG_0, BPF_REG_6);
	asm_exit(&out);
	asm_bind(&out, failed);
	asm_return(&out, NO_ROW);
	return asm_finish(&out) ? load_own_program(BPF_PROG_TYPE_RAW_TRACEPOINT, "lbrtrace_take", &out.code, NULL)
				: -E2BIG;
}

struct error *stat_keys_open(struct stat_keys *keys, struct maps *maps, uint32_t size, uint32_t count)
{
	LIBBPF_OPTS(bpf_map_create_opts, mappable, .map_flags = BPF_F_MMAPABLE);
	const struct map_shape table = { "lbrtrace_keys", BPF_MAP_TYPE_HASH, size, sizeof(uint32_t), count, 0 };
	struct error *error = maps_add(maps, MAP_KEYS, table);
	cleanup_close int wanted = -1;
	void *mapped;

	if (error)
		return error;
	wanted = bpf_map_create(BPF_MAP_TYPE_ARRAY, "lbrtrace_take", sizeof(uint32_t), size, 1, &mappable);
	mapped = wanted < 0 ? MAP_FAILED : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, wanted, 0);
	if (mapped == MAP_FAILED)
		return error_os(errno, "cannot share a key with the kernel");
	*keys = (struct stat_keys){ maps->fds[MAP_KEYS], load_taker(maps->fds[MAP_KEYS], wanted), mapped, size };
	return keys->taker < 0 ? error_os(-keys->taker, "cannot load the program that removes keys") : NULL;
}

/* Asking for the next key skips no hooks. It would start anew after a key that is gone, so none goes meanwhile. */
static struct error *list_keys(const struct stat_keys *keys, uint32_t set, struct buffer *listed)
{
	cleanup_free struct stat_key *key = xmalloc(keys->size);
	int status;

	for (const void *last = NULL; !(status = bpf_map_get_next_key(keys->table, last, key)); last = key)
		if (key->epoch % 2 == set)
			put_bytes(listed, key, keys->size);
	return status == -ENOENT ? NULL : error_os(-status, "cannot read the keys");
}

struct error *stat_keys_take(const struct stat_keys *keys, uint32_t set, struct buffer *taken, u64_vec *rows)
{
	size_t first = taken->size;
	struct error *error = list_keys(keys, set, taken);

	for (size_t at = first; !error && at < taken->size; at += keys->size) {
		LIBBPF_OPTS(bpf_test_run_opts, run);

		memcpy(keys->wanted, taken->bytes + at, keys->size);
		if (bpf_prog_test_run_opts(keys->taker, &run))
			return error_os(errno, "cannot remove the keys");
		if (run.retval == NO_ROW)
			return error_new("the kernel did not remove a key");
		vec_push(rows, run.retval);
	}
	return error;
}

void stat_keys_close(struct stat_keys *keys)
{
	if (!keys->wanted)
		return;
	munmap(take(keys->wanted), keys->size);
	close_indirect(&keys->taker);
}
