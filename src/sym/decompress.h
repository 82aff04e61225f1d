/* Files that may be packed with xz, zstd or gzip. */
#pragma once

#include "base/error.h"

/* A descriptor of the file's contents, unpacked into memory if need be. The caller closes it. */
must_check struct error *open_decompressed(const char *path, int *fd, uint64_t *stored_size);
