#include "host/kernel/mounts.h"

#include <sys/mount.h>

#include "base/memory.h"

int mount_privately(const char *type)
{
	cleanup_close int context = fsopen(type, FSOPEN_CLOEXEC);

	if (context < 0 || fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0))
		return -1;
	return fsmount(context, FSMOUNT_CLOEXEC, 0);
}
