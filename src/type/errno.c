#include "type/errno.h"

#include <errno.h>

#include "base/text.h"
#include "type/print.h"

#define FIRST_KERNEL_ERRNO 512

/* From 512 on. These never reach user space on purpose, so the C library does not know them. */
static const char *const kernel_names[] = {
	"ERESTARTSYS",
	"ERESTARTNOINTR",
	"ERESTARTNOHAND",
	"ENOIOCTLCMD",
	"ERESTART_RESTARTBLOCK",
	"EPROBE_DEFER",
	"EOPENSTALE",
	"ENOPARAM",
	NULL,
	"EBADHANDLE",
	"ENOTSYNC",
	"EBADCOOKIE",
	"ENOTSUPP",
	"ETOOSMALL",
	"ESERVERFAULT",
	"EBADTYPE",
	"EJUKEBOX",
	"EIOCBQUEUED",
	"ERECALLCONFLICT",
	"ENOGRACE",
};

const char *errno_name(int code)
{
	if (code < FIRST_KERNEL_ERRNO)
		return code > 0 ? strerrorname_np(code) : NULL;
	return (size_t)code - FIRST_KERNEL_ERRNO < COUNT_OF(kernel_names) ? kernel_names[code - FIRST_KERNEL_ERRNO]
									  : NULL;
}

void errno_names(string_vec *names)
{
	for (int code = 1; code <= MAX_ERRNO; code++)
		if (errno_name(code))
			vec_push(names, errno_name(code));
}

int errno_by_name(const char *name)
{
	static const struct {
		const char *name;
		int code;
	} aliases[] = { { "EWOULDBLOCK", EWOULDBLOCK }, { "EDEADLOCK", EDEADLOCK }, { "ENOTSUP", ENOTSUP } };

	if (*name != 'E')
		return 0;
	for (int code = 1; code < FIRST_KERNEL_ERRNO + (int)COUNT_OF(kernel_names); code++) {
		if (text_equal(errno_name(code), name))
			return code;
	}
	for (size_t i = 0; i < COUNT_OF(aliases); i++) {
		if (text_equal(aliases[i].name, name))
			return aliases[i].code;
	}
	return 0;
}

bool type_can_hold_errno(const struct type *type)
{
	return type->kind == TYPE_POINTER ||
	       (type->kind == TYPE_INT && (type->size == 8 || (type->size == 4 && type->is_signed)));
}

int value_errno(const struct type *type, const void *bytes)
{
	uint64_t value;

	if (!type_can_hold_errno(type))
		return 0;
	value = value_integer(type, bytes);
	/* Writing an int to a register clears its upper half. */
	if (type->style == NUMBER_REGISTER && value <= UINT32_MAX)
		value = (uint64_t)(int32_t)value;
	return value >= (uint64_t)-MAX_ERRNO ? (int)-value : 0;
}
