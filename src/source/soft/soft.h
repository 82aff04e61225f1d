/* The software engine rebuilds paths from probes on branches. These take a source of the kind `soft_source`. */
#pragma once

#include "source/soft/probed_function.h"
#include "source/source.h"

/* The functions that cover() has chosen, in turn; NULL after the last. `source` may be NULL. */
const struct probed_function *soft_chosen(const struct source *source, size_t index);
/* Any function as it would be probed; NULL if it takes no probes. */
const struct probed_function *soft_function(struct source *source, uint64_t address);
