#include "host/kernel/memory.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>

#include "abi/hook.h"
#include "abi/kernel_window.h"
#include "bpf/memory.skeleton.h"
#include "host/bpf/calls.h"
#include "host/features.h"

enum reader {
	READER_PIECE,
	READER_BATCH,
	READER_COUNT
};

struct kernel_memory {
	struct kernel_window *window;
	int map_fd;
	int reader_fds[READER_COUNT]; /* -1 until first used */
};

static struct error *open_window(struct host *host)
{
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_MMAPABLE);
	cleanup_close int map_fd = bpf_map_create(BPF_MAP_TYPE_ARRAY, "lbrtrace_read", sizeof(uint32_t),
						  sizeof(struct kernel_window), 1, &options);
	struct kernel_window *window;

	if (map_fd < 0)
		return explain_denial(host, error_os(-map_fd, "cannot make a BPF map to read kernel memory into"));
	window = mmap(NULL, sizeof(*window), PROT_READ | PROT_WRITE, MAP_SHARED, map_fd, 0);
	if (window == MAP_FAILED)
		return error_os(errno, "cannot map the buffer that kernel memory is read into");
	host->memory = xmalloc(sizeof(*host->memory));
	*host->memory = (struct kernel_memory){ window, take_fd(&map_fd), { -1, -1 } };
	return NULL;
}

/* libbpf only unpacks the code. Its own loading would first probe the kernel's features, which takes longer. */
static int load_program(const char *name, int map_fd)
{
	size_t size;
	const void *bytes = memory__elf_bytes(&size);
	struct bpf_object *object = bpf_object__open_mem(bytes, size, NULL);
	cleanup_vec instruction_vec code = { 0 };
	const struct bpf_program *program;

	if (!object)
		return -errno;
	program = bpf_object__find_program_by_name(object, name);
	code.count = bpf_program__insn_cnt(program);
	code.items = xmemdup(bpf_program__insns(program), code.count * sizeof(*code.items));
	bpf_object__close(object);
	vec_each (low, &code) {
		if (low->code != (BPF_LD | BPF_DW) || low[1].imm != MARK_DATA)
			continue;
		low->src_reg = BPF_PSEUDO_MAP_VALUE;
		low->imm = map_fd;
		low[1].imm = 0;
	}
	return load_own_program(BPF_PROG_TYPE_RAW_TRACEPOINT, "lbrtrace_read", &code, NULL);
}

static struct error *load_reader(struct host *host, enum reader reader)
{
	int fd = load_program(reader == READER_PIECE ? "read_piece" : "read_batch", host->memory->map_fd);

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
	error = error_new("the %" PRIu32 " bytes at %#llx are not all mapped kernel memory", memory->window->size,
			  memory->window->address);
	error->code = EFAULT;
	return error;
}

struct error *kernel_read(struct host *host, uint64_t address, void *bytes, size_t size)
{
	struct error *error = prepare(host, READER_PIECE);

	for (size_t done = 0; !error && done < size; done += PIECE_MAX) {
		struct kernel_window *window = host->memory->window;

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
	struct kernel_window *window;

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
