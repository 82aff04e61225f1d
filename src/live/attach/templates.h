/* The BPF templates, relocated for this kernel but not loaded. */
#pragma once

#include "base/assembler.h"
#include "base/error.h"

enum template_id {
	TEMPLATE_SINGLE,
	TEMPLATE_ENTRY,
	TEMPLATE_EXIT,
	TEMPLATE_CATCH,
	TEMPLATE_SITE,
	TEMPLATE_GAUGE,
	TEMPLATE_BREAKPOINT,
	TEMPLATE_FORK,
	TEMPLATE_TASK_FREE,
	TEMPLATE_LEAVING_CPU,
	TEMPLATE_CALLEE_ENTRY,
	TEMPLATE_CALLEE_EXIT,
	/* The rest are relocated only when they are needed: those of packets, and then those of waits. */
	TEMPLATE_READ_PACKET,
	TEMPLATE_TRACK_PACKET,
	TEMPLATE_BLOCK_INSERT,
	TEMPLATE_BLOCK_MERGE,
	TEMPLATE_BLOCK_REQUEUE,
	TEMPLATE_BLOCK_ISSUE,
	TEMPLATE_BLOCK_COMPLETE,
	TEMPLATE_WAKEUP,
	TEMPLATE_SWITCH,
	TEMPLATE_COUNT,
};

struct templates {
	instruction_vec code[TEMPLATE_COUNT];
};

/* `btf_path` is NULL for the types in sysfs. */
must_check struct error *templates_open(struct templates *templates, const char *btf_path, bool with_waits,
					bool with_packets);
void templates_close(struct templates *templates);
