/* What a program or library takes from the libraries that it is linked with. */
#pragma once

#include "host/user/objects.h"

/*
 * How a hook finds errno, from the start of the object's addresses in a process. The word at `libc_slot`, if that is
 * not 0, leads on to the C library. There, `offset_slot` holds errno's distance from the thread pointer.
 */
struct errno_way {
	uint64_t libc_slot, offset_slot;
	int64_t offset; /* in place of both, in a static program */
};

/* The function of that name in the object, or else in the first library that it names. NULL if there is none. */
const struct symbol *user_import(struct host *host, const struct user_object *object, const char *name);
/* The function that a stub such as crc32@plt leads to, or NULL. The C library's are left out: errno has their reason.
 */
const struct symbol *user_stub_target(struct host *host, const struct symbol *stub);
/* False if there is none, as without glibc. */
must_check bool user_errno_way(struct host *host, const struct user_object *object, struct errno_way *way);
