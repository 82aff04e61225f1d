/* The grammar of expressions. */
#pragma once

#include "expr/operand.h"

/* Reads all of the compiler's text. */
struct operand parse_text(struct compiler *compiler);
