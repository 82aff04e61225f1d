/* -d: prints the code of the targets instead of tracing them. */
#pragma once

#include "cli/output.h"
#include "cli/request_choice.h"

must_check struct error *disassemble(const struct request_choice *choice, const struct output_choice *output_choice,
				     const struct log *log);
