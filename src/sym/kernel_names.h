/* What the name of a kernel symbol tells about its code. */
#pragma once

enum thunk_kind {
	THUNK_NONE,
	THUNK_INDIRECT, /* stands in for an indirect call or jump; its name ends in the register */
	THUNK_RETURN,
};

/* Without the __pi_ of the second names that the kernel's position-independent startup code links against. */
const char *kernel_plain_name(const char *name);
/* Under any of a thunk's names. */
enum thunk_kind thunk_kind_of(const char *name);
