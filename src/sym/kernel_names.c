#include "sym/kernel_names.h"

#include "base/text.h"

#define STARTUP_PREFIX "__pi_"

const char *kernel_plain_name(const char *name)
{
	return starts_with(name, STARTUP_PREFIX) ? name + strlen(STARTUP_PREFIX) : name;
}

enum thunk_kind thunk_kind_of(const char *name)
{
	static const char *const returns[] = {
		"__x86_return_",     "its_return_thunk", "call_depth_return_thunk", "retbleed_return_thunk",
		"srso_return_thunk", "srso_safe_ret",	 "srso_alias_return_thunk", "srso_alias_safe_ret",
	};

	name = kernel_plain_name(name);
	for (size_t i = 0; i < COUNT_OF(returns); i++)
		if (*name == *returns[i] && starts_with(name, returns[i]))
			return THUNK_RETURN;
	return starts_with(name, "__x86_indirect_") ? THUNK_INDIRECT : THUNK_NONE;
}
