/* The names of error numbers, with those that only the kernel uses, such as ERESTARTSYS and ENOTSUPP. */
#pragma once

#include "base/vec.h"
#include "type/type.h"

#define MAX_ERRNO 4095

/* "EINVAL" for 22; NULL if it has no name. */
const char *errno_name(int code);
/* Appends them all. */
void errno_names(string_vec *names);
/* 22 for "EINVAL"; 0 if there is no such name. Knows aliases such as EWOULDBLOCK. */
int errno_by_name(const char *name);

/* Signed integers of 32 or 64 bits, unsigned ones of 64 bits, and pointers. */
bool type_can_hold_errno(const struct type *type);
/* The positive errno that a result holds, or 0. A `type_register` is tried as 64 bits, then as 32. */
int value_errno(const struct type *type, const void *bytes);
