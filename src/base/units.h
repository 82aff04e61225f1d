/* Numbers as people type them. A failure is a usage error. */
#pragma once

#include "base/error.h"

bool is_time_unit(const char *word);
bool is_size_unit(const char *word);

must_check struct error *parse_count(const char *text, uint64_t *count);
/* "10ms", "0.01s", "10 ms", "10µs", "2min". A number without a unit is ambiguous, unless it is 0. */
must_check struct error *parse_duration(const char *text, uint64_t *nanoseconds);
/* "4096", "4M", "4MiB", "1.5g": powers of 1,024. */
must_check struct error *parse_size(const char *text, uint64_t *bytes);
