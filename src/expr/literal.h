/* Strings, and comparisons with what stands between double quotes. */
#pragma once

#include "expr/operand.h"

/* The string in an array or behind a pointer, as an OPERAND_STRING. */
struct operand operand_string(struct compiler *compiler, struct operand operand);
/* `probed` is a string, or the result of ip4(), ip6() or mac(). */
const struct expr *literal_equal(struct compiler *compiler, struct operand probed, struct operand literal);
const struct expr *literal_match(struct compiler *compiler, struct operand probed, struct operand pattern);
