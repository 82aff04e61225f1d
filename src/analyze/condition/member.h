/* From an offset in an object to the member that C would name: "->f_path.dentry", "->rlim[RLIMIT_NOFILE].rlim_cur". */
#pragma once

#include "type/type.h"

/* The bits that code has used, counted from where a pointer points. */
struct access {
	int64_t first_bit, end_bit;
	const char *index;  /* as C; NULL unless the address has a variable part */
	uint64_t scale;	    /* of that, in bytes */
	bool wants_address; /* of the outermost member that starts at `first_bit` */
	bool wants_pointer;
	const char *source; /* the line's text, or NULL; it tells the members of a union apart */
};

struct found_member {
	const char *path; /* what follows the pointer; "" for the very thing that it points to */
	const char *name; /* the last in it, or NULL */
	const struct type *type;
	int64_t first_bit;
	uint32_t width;
	const char *rivals; /* other members of a union that fit as well, with commas; or NULL */
	bool is_type_certain;
};

/* `target` is what the pointer points to. False if no single member holds the bits. */
must_check bool member_find(struct arena *arena, const struct type *target, const struct access *access,
			    struct found_member *found);
/* "RLIMIT_NOFILE" for 7; NULL if there is no such limit. */
const char *resource_limit_name(uint64_t number);
