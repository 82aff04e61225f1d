/* The BPF templates, relocated for this kernel but not loaded. */
#pragma once

#include "base/assembler.h"
#include "base/error.h"

enum template_id {
	TEMPLATE_SINGLE,
	TEMPLATE_ENTRY,
	TEMPLATE_EXIT,
	TEMPLATE_SITE,
	TEMPLATE_FORK,
	TEMPLATE_TASK_FREE,
	TEMPLATE_COUNT,
};

struct templates {
	instruction_vec code[TEMPLATE_COUNT];
};

must_check struct error *templates_open(struct templates *templates);
void templates_close(struct templates *templates);
