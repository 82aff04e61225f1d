/* What is observed, and how to read the payload of its events. */
#pragma once

#include "base/vec.h"
#include "type/type.h"

/* The numbers in these enums are part of the record format. */
enum probe_kind {
	PROBE_KERNEL_FUNCTION,
	PROBE_BPF_FUNCTION,
	PROBE_SYSCALL,
	PROBE_TRACEPOINT,
	PROBE_USER_FUNCTION,
	PROBE_WAIT,
	PROBE_KIND_COUNT,
};

enum mechanism {
	VIA_FENTRY,
	VIA_KPROBE,
	VIA_KPROBE_MULTI,
	VIA_SYSCALL,
	VIA_TRACEPOINT,
	VIA_RAW_TRACEPOINT,
	VIA_UPROBE,
	VIA_UPROBE_MULTI,
	VIA_BLOCK,
	VIA_RUNQ,
	VIA_FENTRY_MULTI,
	VIA_TICK,
	MECHANISM_COUNT,
};

static inline bool mechanism_is_trampoline(enum mechanism mechanism)
{
	return mechanism == VIA_FENTRY || mechanism == VIA_FENTRY_MULTI;
}

enum field_role {
	FIELD_ARGUMENT,
	FIELD_RESULT,
	FIELD_ENTRY_VALUE, /* an expression, as it is at an entry or a hit */
	FIELD_EXIT_VALUE,
	FIELD_PACKET, /* a `struct captured_packet`, as the call found it */
	FIELD_KEY,    /* of a row of stat, and no part of an event */
	FIELD_TRAIL,  /* a `struct captured_trail`, which is shown with the packet */
	FIELD_ERRNO,  /* a `struct captured_errno`, which is shown with the result */
	FIELD_ROLE_COUNT,
};

enum field_format {
	FORMAT_BY_TYPE,
	FORMAT_HEX,
	FORMAT_STRING, /* a pointer, whose text was captured */
	FORMAT_XDP_VERDICT,
	FORMAT_TC_VERDICT,
	FORMAT_SHOWN_AS_HEX, /* by hex(), so in JSON too */
	FORMAT_IP4,
	FORMAT_IP6,
	FORMAT_MAC,
	FORMAT_SYMBOL,
	FORMAT_DYNAMIC_ARRAY, /* its capture's status is its length in bytes, which may exceed the room */
	FORMAT_STACK,	      /* return addresses; the capture's status is their size */
	/* An argument without a value. Its type is void. */
	FORMAT_OPTIMIZED_OUT,
	FORMAT_OUT_OF_REACH,
	FIELD_FORMAT_COUNT,
};

/* Which numbers in a result stand for errors. */
enum error_style {
	ERRORS_NEGATIVE,
	ERRORS_BELOW_MINUS_ONE, /* in user code, -1 says to look at errno */
	ERRORS_NONE,
};

struct field {
	const char *name;
	const struct type *type;
	enum field_role role;
	enum field_format format;
	uint32_t offset;  /* of the value in the payload */
	uint32_t capture; /* of a `struct capture` in the payload, for what had to be read from memory */
	uint32_t capture_room;
	enum error_style errors; /* set by the decoder */
};

/* What the code of a function in a tree holds. */
enum probe_calls {
	CALLS_HOOKED = 1 << 0, /* direct calls of functions that are in the tree too */
	CALLS_UNHOOKED = 1 << 1,
	CALLS_POINTERS = 1 << 2,
	CALLED_AS_SYSCALL = 1 << 3,
};

struct probe {
	uint32_t id;
	enum probe_kind kind;
	enum mechanism mechanism;
	const char *name;
	const char *module;
	uint64_t address; /* of the function; 0 if unknown */
	bool has_namesake;
	bool has_plain_result; /* a user function that is not known to be C, so no result is an errno */
	uint32_t calls;	       /* of enum probe_calls */
	uint32_t payload_size;
	struct field *fields;
	size_t field_count;
};

const char *mechanism_name(enum mechanism mechanism);
/* The last field of that role, or NULL. */
const struct field *probe_field(const struct probe *probe, enum field_role role);
/* NULL if it returns nothing that can be shown. */
const struct field *probe_result(const struct probe *probe);

/* Whether an event of that phase has it. */
static inline bool field_is_present(const struct field *field, bool at_exit)
{
	if (field->role == FIELD_RESULT || field->role == FIELD_EXIT_VALUE)
		return at_exit;
	return field->role == FIELD_ENTRY_VALUE ? !at_exit : field->role < FIELD_KEY;
}

static inline bool field_is_value(const struct field *field)
{
	return field->role == FIELD_ENTRY_VALUE || field->role == FIELD_EXIT_VALUE;
}
