#include "sym/elf_check.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <lzma.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include "base/expansion.h"
#include "base/file.h"

/* A large module with a section for each function has a third of this. libelf takes 250 bytes for each. */
#define SECTIONS_MAX (1 << 18)

/* Real debug sections unpack to 3 to 10 times their size. */
static const struct expansion_limit section_limit = { .allowance = 1 << 20, .ratio = 100 };

struct file {
	const char *path;
	int fd;
	uint64_t size;
	bool is_narrow; /* of 32-bit class */
};

/* Over all sections. */
struct totals {
	uint64_t size, packed, unpacked;
};

static bool read_at(const struct file *file, void *bytes, size_t size, uint64_t offset)
{
	return offset <= file->size && pread(file->fd, bytes, size, (off_t)offset) == (ssize_t)size;
}

static struct error *corrupt(const struct file *file, const char *why)
{
	return error_new("%s is corrupt or cut short: %s", file->path, why);
}

static bool read_section_header(const struct file *file, uint64_t table, uint64_t index, Elf64_Shdr *header)
{
	Elf32_Shdr narrow;

	if (!file->is_narrow)
		return read_at(file, header, sizeof(*header), table + index * sizeof(*header));
	if (!read_at(file, &narrow, sizeof(narrow), table + index * sizeof(narrow)))
		return false;
	*header = (Elf64_Shdr){ .sh_type = narrow.sh_type,
				.sh_flags = narrow.sh_flags,
				.sh_offset = narrow.sh_offset,
				.sh_size = narrow.sh_size };
	return true;
}

static uint64_t unpacked_size(const struct file *file, const Elf64_Shdr *header)
{
	size_t at = file->is_narrow ? offsetof(Elf32_Chdr, ch_size) : offsetof(Elf64_Chdr, ch_size);
	uint64_t size = 0;

	return read_at(file, &size, file->is_narrow ? sizeof(Elf32_Word) : sizeof(size), header->sh_offset + at) ? size
														 : 0;
}

static struct error *add_section(const struct file *file, const Elf64_Shdr *header, struct totals *totals)
{
	if (header->sh_type == SHT_NULL || header->sh_type == SHT_NOBITS || !header->sh_size)
		return NULL;
	if (header->sh_offset > file->size || header->sh_size > file->size - header->sh_offset)
		return corrupt(file, "a section reaches past its end");
	totals->size += header->sh_size;
	if (totals->size > file->size)
		return corrupt(file, "its sections overlap");
	if (!(header->sh_flags & SHF_COMPRESSED))
		return NULL;
	totals->packed += header->sh_size;
	if (__builtin_add_overflow(totals->unpacked, unpacked_size(file, header), &totals->unpacked))
		totals->unpacked = UINT64_MAX;
	return NULL;
}

static struct error *check_sections(const struct file *file, uint64_t table, uint64_t count, uint64_t stored_size)
{
	struct totals totals = { 0 };
	struct error *error = NULL;
	Elf64_Shdr header;

	if (!table)
		return error_new("%s has no sections", file->path);
	if (!read_section_header(file, table, 0, &header))
		return corrupt(file, "its table of sections is missing");
	/* A count that does not fit the file's header is in the first section's. */
	count = count ?: header.sh_size;
	if (count > SECTIONS_MAX)
		return corrupt(file, "it claims too many sections");
	for (uint64_t i = 1; i < count && !error; i++) {
		if (!read_section_header(file, table, i, &header))
			return corrupt(file, "its table of sections reaches past its end");
		error = add_section(file, &header, &totals);
	}
	if (!error && is_bomb(section_limit, MIN(totals.packed, stored_size), totals.unpacked))
		return error_new("%s is corrupt: a section " BOMB_COMPLAINT, file->path);
	return error;
}

struct error *elf_check(const char *path, int fd, uint64_t stored_size)
{
	struct file file = { .path = path, .fd = fd };
	struct stat status;
	union {
		uint8_t identity[EI_NIDENT];
		Elf32_Ehdr narrow;
		Elf64_Ehdr wide;
	} header = { .wide.e_type = ET_NONE };
	ssize_t got = pread(fd, &header, sizeof(header), 0);

	if (got < 0 || fstat(fd, &status))
		return error_os(errno, "cannot read %s", path);
	if (memcmp(header.identity, ELFMAG, SELFMAG) != 0)
		return error_new("%s is not an ELF file", path);
	if ((size_t)got < sizeof(header))
		return error_new("%s is cut short", path);
	if (header.identity[EI_DATA] == ELFDATA2MSB)
		return error_new("%s is for a big-endian machine", path);
	file.size = (uint64_t)status.st_size;
	file.is_narrow = header.identity[EI_CLASS] == ELFCLASS32;
	return file.is_narrow ? check_sections(&file, header.narrow.e_shoff, header.narrow.e_shnum, stored_size)
			      : check_sections(&file, header.wide.e_shoff, header.wide.e_shnum, stored_size);
}

#define CHUNK_SIZE 65536
#define UNPACKED_MAX (UINT64_C(4) << 30)
/* For the largest dictionary that the kernel's build uses, 128 MiB. */
#define XZ_MEMORY_MAX (UINT64_C(160) << 20)

/* The allowance is for the zeros that align the segments of a vmlinux. */
static const struct expansion_limit file_limit = { .allowance = 32 << 20, .ratio = 100 };

struct sink {
	int fd, failure;
	bool is_bomb;
	uint64_t size;
	uint8_t chunk[CHUNK_SIZE];
};

typedef bool unpacker(const uint8_t *bytes, size_t size, struct sink *sink);

static bool drain(struct sink *sink, size_t size, uint64_t consumed)
{
	sink->size += size;
	sink->is_bomb = is_bomb(file_limit, consumed, sink->size);
	sink->failure = sink->is_bomb || sink->size > UNPACKED_MAX ? EFBIG : write_all(sink->fd, sink->chunk, size);
	return !sink->failure;
}

static bool unpack_xz(const uint8_t *bytes, size_t size, struct sink *sink)
{
	lzma_stream stream = { .next_in = bytes, .avail_in = size };
	lzma_ret status = lzma_stream_decoder(&stream, XZ_MEMORY_MAX, 0);

	while (status == LZMA_OK) {
		stream.next_out = sink->chunk;
		stream.avail_out = CHUNK_SIZE;
		status = lzma_code(&stream, LZMA_FINISH);
		if (!drain(sink, CHUNK_SIZE - stream.avail_out, stream.total_in))
			status = LZMA_MEM_ERROR;
	}
	lzma_end(&stream);
	return status == LZMA_STREAM_END;
}

static bool unpack_gzip(const uint8_t *bytes, size_t size, struct sink *sink)
{
	const int with_gzip_header = 16;
	z_stream stream = { .next_in = bytes, .avail_in = (uInt)MIN(size, UINT32_MAX) };
	int status = inflateInit2(&stream, MAX_WBITS + with_gzip_header);

	while (status == Z_OK) {
		stream.next_out = sink->chunk;
		stream.avail_out = CHUNK_SIZE;
		status = inflate(&stream, Z_NO_FLUSH);
		if (!drain(sink, CHUNK_SIZE - stream.avail_out, stream.total_in))
			status = Z_MEM_ERROR;
	}
	inflateEnd(&stream);
	return status == Z_STREAM_END;
}

static bool unpack_zstd(const uint8_t *bytes, size_t size, struct sink *sink)
{
	ZSTD_DCtx *context = ZSTD_createDCtx();
	ZSTD_inBuffer input = { .src = bytes, .size = size };
	bool finished = false;

	while (context && !finished) {
		ZSTD_outBuffer output = { .dst = sink->chunk, .size = CHUNK_SIZE };
		size_t pending = ZSTD_decompressStream(context, &output, &input);

		if (ZSTD_isError(pending) || !drain(sink, output.pos, input.pos))
			break;
		if (input.pos == size && pending && !output.pos)
			break;
		finished = input.pos == size && !pending;
	}
	ZSTD_freeDCtx(context);
	return finished;
}

static unpacker *choose_unpacker(int fd)
{
	char magic[4];

	if (pread(fd, magic, sizeof(magic), 0) != sizeof(magic))
		return NULL;
	if (!memcmp(magic, "\3757zX", 4))
		return unpack_xz;
	if (!memcmp(magic, "\x28\xb5\x2f\xfd", 4))
		return unpack_zstd;
	return memcmp(magic, "\x1f\x8b", 2) ? NULL : unpack_gzip;
}

static struct error *unpack_file(const char *path, int packed, size_t size, unpacker *unpack, int *fd)
{
	cleanup_close int unpacked = memfd_create("debug-file", MFD_CLOEXEC);
	cleanup_free struct sink *sink = xcalloc(1, sizeof(*sink));
	void *bytes = unpacked < 0 ? MAP_FAILED : mmap(NULL, size, PROT_READ, MAP_PRIVATE, packed, 0);
	bool complete;

	if (bytes == MAP_FAILED)
		return error_os(errno, "cannot decompress %s", path);
	sink->fd = unpacked;
	complete = unpack(bytes, size, sink);
	munmap(bytes, size);
	if (sink->is_bomb)
		return error_new("cannot decompress %s: it " BOMB_COMPLAINT, path);
	if (sink->failure)
		return error_os(sink->failure, "cannot decompress %s", path);
	if (!complete)
		return error_new("cannot decompress %s: it is damaged or cut short", path);
	*fd = take_fd(&unpacked);
	return NULL;
}

struct error *open_decompressed(const char *path, int *fd, uint64_t *stored_size)
{
	/* Opening a FIFO must not hang. */
	cleanup_close int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	struct stat status;
	unpacker *unpack;

	if (file < 0 || fstat(file, &status))
		return error_os(errno, "cannot open %s", path);
	if (!S_ISREG(status.st_mode))
		return error_new("%s is not a regular file", path);
	*stored_size = (uint64_t)status.st_size;
	unpack = choose_unpacker(file);
	if (unpack)
		return unpack_file(path, file, (size_t)status.st_size, unpack, fd);
	*fd = take_fd(&file);
	return NULL;
}
