/* Which programs a process or a pin holds, directly or through a link. */
#pragma once

#include "base/vec.h"
#include "host/host.h"

/* Appends their ids in order, each once. */
must_check struct error *programs_held_by(struct host *host, uint32_t pid, u64_vec *ids);
must_check struct error *program_pinned_at(struct host *host, const char *path, uint32_t *id);
