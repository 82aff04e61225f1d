/* -d: prints the code of the targets instead of tracing them. */
#pragma once

#include "cli/output.h"
#include "cli/request_options.h"

must_check struct error *disassemble(struct host *host, const struct request_choice *choice,
				     const struct output_choice *output_choice);
