/* The names of the kernel's capabilities. */
#pragma once

#include <stdint.h>

/* "CAP_CHOWN" for 0; NULL if it has no name. */
const char *capability_name(uint64_t number);
