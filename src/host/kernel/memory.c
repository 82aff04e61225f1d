#include "host/kernel/memory.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>

#include "host/bpf/calls.h"
#include "host/features.h"

#define PIECE_MAX 32768
#define BATCH_MAX 256
#define BATCH_ITEM_MAX 64

struct batch_item {
	uint64_t address;
	int64_t status;
	uint8_t bytes[BATCH_ITEM_MAX];
};

/* Shared with the programs. The request travels here too, since a test run would allocate to pass a context. */
struct window {
	uint64_t address;
	uint32_t size, count;
	union {
		uint8_t bytes[PIECE_MAX];
		struct batch_item items[BATCH_MAX];
	};
};

enum reader {
	READER_PIECE,
	READER_BATCH,
	READER_COUNT
};

struct kernel_memory {
	struct window *window;
	int map_fd;
	int reader_fds[READER_COUNT]; /* -1 until first used */
};

/* Copies `size` bytes at `address`, and returns the helper's status. */
static void emit_piece_reader(struct assembler *out, int map_fd)
{
	label_id refuse = asm_label(out);

	asm_map_value(out, BPF_REG_1, map_fd, 0);
	asm_load(out, 4, BPF_REG_2, BPF_REG_1, offsetof(struct window, size));
	asm_jump_if_imm(out, BPF_JGT, BPF_REG_2, PIECE_MAX, refuse);
	asm_load(out, 8, BPF_REG_3, BPF_REG_1, offsetof(struct window, address));
	asm_alu_imm(out, BPF_ADD, BPF_REG_1, offsetof(struct window, bytes));
	asm_call(out, BPF_FUNC_probe_read_kernel);
	asm_exit(out);
	asm_bind(out, refuse);
	asm_return(out, -E2BIG);
}

/* Copies `size` bytes for each of the first `count` items, of which there is at least one. */
static void emit_batch_reader(struct assembler *out, int map_fd)
{
	const int item = BPF_REG_6, size = BPF_REG_7, count = BPF_REG_8, done = BPF_REG_9;
	label_id refuse = asm_label(out), next = asm_label(out);

	asm_map_value(out, item, map_fd, 0);
	asm_load(out, 4, size, item, offsetof(struct window, size));
	asm_jump_if_imm(out, BPF_JGT, size, BATCH_ITEM_MAX, refuse);
	asm_load(out, 4, count, item, offsetof(struct window, count));
	asm_jump_if_imm(out, BPF_JGT, count, BATCH_MAX, refuse);
	asm_alu_imm(out, BPF_ADD, item, offsetof(struct window, items));
	asm_constant(out, done, 0);

	asm_bind(out, next);
	asm_address(out, BPF_REG_1, item, offsetof(struct batch_item, bytes));
	asm_alu(out, BPF_MOV, BPF_REG_2, size);
	asm_load(out, 8, BPF_REG_3, item, offsetof(struct batch_item, address));
	asm_call(out, BPF_FUNC_probe_read_kernel);
	asm_store(out, 8, item, offsetof(struct batch_item, status), BPF_REG_0);
	asm_alu_imm(out, BPF_ADD, item, sizeof(struct batch_item));
	asm_alu_imm(out, BPF_ADD, done, 1);
	asm_jump_if(out, BPF_JLT, done, count, next);
	asm_return(out, 0);

	asm_bind(out, refuse);
	asm_return(out, -E2BIG);
}

static struct error *open_window(struct host *host)
{
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_MMAPABLE);
	cleanup_close int map_fd = bpf_map_create(BPF_MAP_TYPE_ARRAY, "lbrtrace_read", sizeof(uint32_t),
						  sizeof(struct window), 1, &options);
	struct window *window;

	if (map_fd < 0)
		return explain_denial(host, error_os(-map_fd, "cannot make a BPF map to read kernel memory into"));
	window = mmap(NULL, sizeof(*window), PROT_READ | PROT_WRITE, MAP_SHARED, map_fd, 0);
	if (window == MAP_FAILED)
		return error_os(errno, "cannot map the buffer that kernel memory is read into");
	host->memory = xmalloc(sizeof(*host->memory));
	*host->memory = (struct kernel_memory){ window, take_fd(&map_fd), { -1, -1 } };
	return NULL;
}

static struct error *load_reader(struct host *host, enum reader reader)
{
	cleanup(asm_free) struct assembler out = { 0 };
	int fd = -E2BIG;

	if (reader == READER_PIECE)
		emit_piece_reader(&out, host->memory->map_fd);
	else
		emit_batch_reader(&out, host->memory->map_fd);
	if (asm_finish(&out))
		fd = load_own_program(BPF_PROG_TYPE_RAW_TRACEPOINT, "lbrtrace_read", &out.code, NULL);
	if (fd < 0)
		return explain_denial(host, error_os(-fd, "cannot load the BPF program that reads kernel memory"));
	host->memory->reader_fds[reader] = fd;
	return NULL;
}

static struct error *prepare(struct host *host, enum reader reader)
{
	struct error *error = host->memory ? NULL : open_window(host);

	if (!host->memory || host->memory->reader_fds[reader] >= 0)
		return error;
	return load_reader(host, reader);
}

static struct error *run(const struct kernel_memory *memory, enum reader reader)
{
	LIBBPF_OPTS(bpf_test_run_opts, options);
	int status = bpf_prog_test_run_opts(memory->reader_fds[reader], &options);
	struct error *error;

	if (status < 0)
		return error_os(-status, "cannot run the BPF program that reads kernel memory");
	if (!options.retval)
		return NULL;
	error = error_new("the %" PRIu32 " bytes at %#" PRIx64 " are not all mapped kernel memory",
			  memory->window->size, memory->window->address);
	error->code = EFAULT;
	return error;
}

struct error *kernel_read(struct host *host, uint64_t address, void *bytes, size_t size)
{
	struct error *error = prepare(host, READER_PIECE);

	for (size_t done = 0; !error && done < size; done += PIECE_MAX) {
		struct window *window = host->memory->window;

		window->address = address + done;
		window->size = MIN(size - done, PIECE_MAX);
		error = run(host->memory, READER_PIECE);
		if (!error)
			memcpy((uint8_t *)bytes + done, window->bytes, window->size);
	}
	return error;
}

static struct error *read_batch(struct host *host, const uint64_t *addresses, size_t count, size_t size, uint8_t *bytes,
				bool *readable)
{
	struct error *error = prepare(host, READER_BATCH);
	struct window *window;

	if (error)
		return error;
	window = host->memory->window;
	window->size = size;
	window->count = count;
	for (size_t i = 0; i < count; i++)
		window->items[i].address = addresses[i];
	error = run(host->memory, READER_BATCH);
	for (size_t i = 0; !error && i < count; i++) {
		readable[i] = !window->items[i].status;
		memcpy(bytes + i * size, window->items[i].bytes, size); /* the helper zeroes what it cannot read */
	}
	return error;
}

static struct error *read_large_item(struct host *host, uint64_t address, size_t size, uint8_t *bytes, bool *readable)
{
	struct error *error = kernel_read(host, address, bytes, size);

	*readable = !error;
	if (!error || error->code != EFAULT)
		return error;
	error_free(error);
	memset(bytes, 0, size);
	return NULL;
}

struct error *kernel_read_many(struct host *host, const uint64_t *addresses, size_t count, size_t size, void *bytes,
			       bool *readable)
{
	const bool batched = size <= BATCH_ITEM_MAX;
	struct error *error = NULL;

	for (size_t at = 0; !error && at < count; at += batched ? BATCH_MAX : 1) {
		uint8_t *out = (uint8_t *)bytes + at * size;

		if (batched)
			error = read_batch(host, addresses + at, MIN(count - at, BATCH_MAX), size, out, readable + at);
		else
			error = read_large_item(host, addresses[at], size, out, readable + at);
	}
	return error;
}

void kernel_memory_close(struct kernel_memory *memory)
{
	if (!memory)
		return;
	for (size_t i = 0; i < READER_COUNT; i++)
		close_indirect(&memory->reader_fds[i]);
	munmap(memory->window, sizeof(*memory->window));
	close_indirect(&memory->map_fd);
	free(memory);
}
