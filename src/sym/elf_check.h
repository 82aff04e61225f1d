/* What an ELF file claims about its own size. libelf and libbpf allocate by such claims before they check them. */
#pragma once

#include "base/error.h"

/* `fd` has the unpacked contents of a file that takes `stored_size` bytes. */
must_check struct error *elf_check(const char *path, int fd, uint64_t stored_size);
