/*
 * Makes an untrusted ELF file safe to hand to libelf and libbpf, which allocate by what it claims before they check.
 * The file may be packed with xz, zstd or gzip. One that claims or unpacks to far more than it stores is refused.
 */
#pragma once

#include "base/error.h"

/* A descriptor of the file's contents, unpacked into memory if need be. The caller closes it. */
must_check struct error *open_decompressed(const char *path, int *fd, uint64_t *stored_size);
/* `fd` has the unpacked contents of a file that takes `stored_size` bytes. */
must_check struct error *elf_check(const char *path, int fd, uint64_t stored_size);
