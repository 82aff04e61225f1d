#include "sym/elf_check.h"

#include <elf.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/expansion.h"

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
	for (uint64_t i = 1; i < count && !error; i++)
		error = read_section_header(file, table, i, &header)
				? add_section(file, &header, &totals)
				: corrupt(file, "its table of sections reaches past its end");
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
