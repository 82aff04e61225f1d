/* The layout of a recording, which docs/recording-format.md describes. All numbers are little-endian. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <zlib.h>

#define RECORDING_MAGIC "LBRTRACE"
#define RECORDING_VERSION 2
#define CHUNK_MAGIC "CHNK"
/* Of a chunk's records. A reader refuses more, so that a damaged file cannot claim its memory. */
#define CHUNK_SIZE_MAX (16 << 20)

struct file_header {
	char magic[8];
	uint32_t version, reserved;
};

/* Followed by one zstd frame. */
struct chunk_header {
	char magic[4];
	uint32_t stored_size, size;
	uint32_t checksum; /* CRC-32 of the three members before it, then of the frame */
};

/* Followed by the record, and zeros up to a multiple of 8 bytes. */
struct record_header {
	uint32_t type, size;
};

static inline uint32_t chunk_checksum(const struct chunk_header *header, const void *frame)
{
	return crc32(crc32(0, (const void *)header, offsetof(struct chunk_header, checksum)), frame,
		     header->stored_size);
}
