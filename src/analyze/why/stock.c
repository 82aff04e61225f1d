#include "analyze/why/stock.h"

#include <errno.h>
#include <linux/capability.h>

#include "base/text.h"

#define NAME_SIZE 64
/* clang-format off */
#define CAPABILITY_IN(argument) .meaning = { MEANING_CAPABILITY, NO_CAPABILITY }, .capability_argument = (argument)
/* clang-format on */

static const struct stock_check checks[] = {
	{ "capable", CAPABILITY_IN(1) },
	{ "ns_capable*", CAPABILITY_IN(2) },
	{ "file_ns_capable", CAPABILITY_IN(3) },
	{ "capable_wrt_inode_uidgid", CAPABILITY_IN(3) },
	{ "has_capability*", CAPABILITY_IN(2) },
	{ "has_ns_capability*", CAPABILITY_IN(3) },
	{ "netlink_capable", CAPABILITY_IN(2) },
	{ "netlink_net_capable", CAPABILITY_IN(2) },
	{ "netlink_ns_capable", CAPABILITY_IN(3) },
	{ "__netlink_ns_capable", CAPABILITY_IN(3) },
	{ "sk_capable", CAPABILITY_IN(2) },
	{ "sk_net_capable", CAPABILITY_IN(2) },
	{ "sk_ns_capable", CAPABILITY_IN(3) },
	{ "sockopt_capable", CAPABILITY_IN(1) },
	{ "sockopt_ns_capable", CAPABILITY_IN(2) },
	{ "bpf_token_capable", CAPABILITY_IN(2) },
	{ "security_capable", CAPABILITY_IN(3), .failure = -EPERM },
	{ "cap_capable", CAPABILITY_IN(3), .failure = -EPERM },
	{ "may_mount", .meaning = { MEANING_CAPABILITY, CAP_SYS_ADMIN } },
	{ "mount_capable", .meaning = { MEANING_CAPABILITY, CAP_SYS_ADMIN } },
	{ "can_nice", .meaning = { MEANING_CAPABILITY, CAP_SYS_NICE } },
	{ "inode_owner_or_capable", .meaning = { MEANING_CAPABILITY, CAP_FOWNER } },
	{ "fdget_raw", .meaning.kind = MEANING_DESCRIPTOR },
	{ "__fdget_raw", .meaning.kind = MEANING_DESCRIPTOR },
	{ "fget_raw", .meaning.kind = MEANING_DESCRIPTOR },
	{ "fget_task", .meaning.kind = MEANING_DESCRIPTOR },
	{ "file_close_fd*", .meaning.kind = MEANING_DESCRIPTOR },
	{ "pick_file", .meaning.kind = MEANING_DESCRIPTOR },
	{ "fdget*", .meaning.kind = MEANING_DESCRIPTOR_OR_PATH },
	{ "__fdget*", .meaning.kind = MEANING_DESCRIPTOR_OR_PATH },
	{ "fget", .meaning.kind = MEANING_DESCRIPTOR_OR_PATH },
	{ "__fget*", .meaning.kind = MEANING_DESCRIPTOR_OR_PATH },
	{ "_copy_from_user", .meaning.kind = MEANING_USER_ADDRESS, .failure = -EFAULT },
	{ "_copy_to_user", .meaning.kind = MEANING_USER_ADDRESS, .failure = -EFAULT },
	{ "copy_*_user_nofault", .meaning.kind = MEANING_USER_ADDRESS, .failure = -EFAULT },
	{ "__get_user_[1248n]*", .meaning.kind = MEANING_USER_ADDRESS, .failure = -EFAULT },
	{ "__put_user_[1248n]*", .meaning.kind = MEANING_USER_ADDRESS, .failure = -EFAULT },
	{ "clear_user", .meaning.kind = MEANING_USER_ADDRESS, .failure = -EFAULT },
	{ "strncpy_from_user", .meaning.kind = MEANING_USER_ADDRESS, .failure = -EFAULT },
	{ "strnlen_user", .meaning.kind = MEANING_USER_ADDRESS },
	{ "kstrto*", .meaning.kind = MEANING_NUMBER, .failure = -EINVAL },
	{ "_kstrto*", .meaning.kind = MEANING_NUMBER, .failure = -EINVAL },
	{ "__kmalloc*", .meaning.kind = MEANING_MEMORY },
	{ "kmalloc*", .meaning.kind = MEANING_MEMORY },
	{ "kmem_cache_alloc*", .meaning.kind = MEANING_MEMORY },
	{ "__kvmalloc*", .meaning.kind = MEANING_MEMORY },
	{ "kvmalloc*", .meaning.kind = MEANING_MEMORY },
	{ "__vmalloc*", .meaning.kind = MEANING_MEMORY },
	{ "v[mz]alloc*", .meaning.kind = MEANING_MEMORY },
	{ "alloc_pages*", .meaning.kind = MEANING_MEMORY },
	{ "__alloc_pages*", .meaning.kind = MEANING_MEMORY },
	{ "pcpu_alloc*", .meaning.kind = MEANING_MEMORY },
};

const struct stock_check *stock_check_named(const char *name)
{
	for (size_t i = 0; name && i < COUNT_OF(checks); i++)
		if (name[0] == checks[i].pattern[0] && glob_match(checks[i].pattern, name))
			return &checks[i];
	return NULL;
}

const struct stock_check *stock_check_of(const struct symbol *function)
{
	char name[NAME_SIZE] = "";

	if (!function || function->kind != SYMBOL_KERNEL)
		return NULL;
	/* A compiler's clone is the same check. */
	memcpy(name, function->name, MIN(strcspn(function->name, "."), sizeof(name) - 1));
	return stock_check_named(name);
}

struct why_meaning stock_meaning(const struct symbol *callee, const struct machine *machine)
{
	const struct stock_check *check = stock_check_of(callee);
	struct why_meaning meaning = check ? check->meaning : (struct why_meaning){ 0 };

	/* A clone may have fewer parameters. */
	if (check && check->capability_argument && !strchr(callee->name, '.')) {
		const struct value *argument = &machine->registers[arch.arguments[check->capability_argument - 1]];

		if (argument->known && !argument->doubtful)
			meaning.capability = (int)argument->number;
	}
	return meaning;
}

bool is_override(struct why_meaning meaning)
{
	return meaning.kind == MEANING_CAPABILITY &&
	       (meaning.capability == CAP_DAC_OVERRIDE || meaning.capability == CAP_DAC_READ_SEARCH);
}
