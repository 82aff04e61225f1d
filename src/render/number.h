/* Prints counts, shares and sizes for people. No locale changes them. */
#pragma once

#include "base/buffer.h"

/* "1,234,567". */
void put_count(struct buffer *out, uint64_t count);
/* "12.3%", never rounded to none or all; nothing if `whole` is 0. */
void put_share(struct buffer *out, uint64_t part, uint64_t whole);
/* "1.5MiB". */
void put_bytes_amount(struct buffer *out, uint64_t bytes);
void put_hex_bytes(struct buffer *out, const uint8_t *bytes, size_t size, const char *separator);
