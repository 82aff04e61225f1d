/* --filter-pkt, --filter-netns, --track-pkt and --output-pkt. */
#pragma once

#include "codegen/generate.h"
#include "expr/emit.h"

/* Compiles the filters, skips the targets that they cannot apply to, and adds the field for the summary. */
must_check struct error *packets_plan(struct captures *captures, const target_vec *targets);
/* Jumps to `drop` unless the packet matches, and captures it. */
void generate_packet(const struct captures *captures, const struct target *target, label_id drop,
		     struct emitter *emitter);
