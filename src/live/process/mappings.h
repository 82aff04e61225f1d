/* What code each process had mapped, and when. The answers hold after the process has gone. */
#pragma once

#include "host/host.h"

struct mappings;

/* `read_existing` is false if only processes that start later matter. Close it even if this fails. */
must_check struct error *mappings_open(struct host *host, bool read_existing, struct mappings **opened);
/* The user_location() of an address at a past time, or 0 if that is in no file that can be read. */
uint64_t mappings_locate(struct mappings *mappings, uint32_t pid, uint64_t time_ns, uint64_t address);
/* Call this often, when no event is waiting: it catches up with the kernel and forgets the distant past. */
void mappings_maintain(struct mappings *mappings);
void mappings_close(struct mappings *mappings);
