#include "host/net/namespaces.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <sched.h>
#include <sys/stat.h>

#include "base/table.h"
#include "base/text.h"

#define NAMED "/run/netns/"
#define HOST_NAME "host"
#define HOST_FILE "/proc/1/ns/net"
#define OWN_FILE "/proc/thread-self/ns/net"

/* 0 if there is none. */
static uint32_t inode_of(const char *path)
{
	struct stat own, status;

	return stat(path, &status) || stat(OWN_FILE, &own) || status.st_dev != own.st_dev ? 0 : status.st_ino;
}

struct error *namespace_find(const char *word, uint32_t *inode)
{
	cleanup_free char *named = xasprintf(NAMED "%s", word);
	char *end;
	unsigned long long number = strtoull(word + (starts_with(word, "net:[") ? strlen("net:[") : 0), &end, 10);

	*inode = inode_of(strchr(word, '/') ? word : named);
	if (!*inode && text_equal(word, HOST_NAME))
		*inode = inode_of(HOST_FILE);
	/* The kernel numbers namespaces from here up, so a smaller number is more likely a process. */
	if (!*inode && number >= 0xe0000000 && number <= UINT32_MAX && (!*end || text_equal(end, "]")))
		*inode = number;
	if (*inode)
		return NULL;
	return error_fix(error_usage("'%s' is not a network namespace", word),
			 "give a name of 'ip netns', host, /proc/PID/ns/net, or an inode number of 'lsns -t net'");
}

char *namespace_name(uint32_t inode)
{
	cleanup(globfree) glob_t files = { 0 };

	glob(NAMED "*", 0, NULL, &files);
	for (size_t i = 0; i < files.gl_pathc; i++)
		if (inode_of(files.gl_pathv[i]) == inode)
			return xstrdup(files.gl_pathv[i] + strlen(NAMED));
	return inode && inode_of(HOST_FILE) == inode ? xstrdup(HOST_NAME) : NULL;
}

static void list_own_interfaces(uint32_t inode, struct arena *arena, string_vec *interfaces)
{
	cleanup_free char *name = namespace_name(inode) ?: xasprintf("%u", inode);
	struct ifaddrs *all = NULL;

	getifaddrs(&all);
	for (const struct ifaddrs *each = all; each; each = each->ifa_next)
		if (each->ifa_flags & IFF_UP && (!each->ifa_addr || each->ifa_addr->sa_family == AF_PACKET))
			vec_push(interfaces, arena_printf(arena, "%s/%s", name, each->ifa_name));
	freeifaddrs(all);
}

void namespaces_list_interfaces(struct arena *arena, string_vec *interfaces)
{
	cleanup(globfree) glob_t files = { 0 };
	cleanup(table_free) struct table seen = { 0 };
	cleanup_close int own = open(OWN_FILE, O_RDONLY | O_CLOEXEC);
	uint32_t own_inode = inode_of(OWN_FILE);

	table_put(&seen, own_inode, &seen);
	list_own_interfaces(own_inode, arena, interfaces);
	glob("{" NAMED "*,/proc/[0-9]*/ns/net}", GLOB_BRACE, NULL, &files);
	for (size_t i = 0; own >= 0 && i < files.gl_pathc; i++) {
		uint32_t inode = inode_of(files.gl_pathv[i]);
		cleanup_close int other = table_get(&seen, inode) ? -1 : open(files.gl_pathv[i], O_RDONLY | O_CLOEXEC);

		table_put(&seen, inode, &seen);
		if (other < 0 || setns(other, CLONE_NEWNET))
			continue;
		list_own_interfaces(inode, arena, interfaces);
		if (setns(own, CLONE_NEWNET))
			return;
	}
}
