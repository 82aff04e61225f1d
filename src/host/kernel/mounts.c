#include "host/kernel/mounts.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mount.h>
#include <unistd.h>

#include "base/memory.h"

int mount_privately(const char *type)
{
	cleanup_close int context = fsopen(type, FSOPEN_CLOEXEC);

	if (context < 0 || fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0))
		return -1;
	return fsmount(context, FSMOUNT_CLOEXEC, 0);
}

struct error *tracefs_open(const struct host *host, int *folder)
{
	cleanup_free char *path = host_path(host, "/sys/kernel/tracing");
	cleanup_close int mounted = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (mounted >= 0 && !faccessat(mounted, "events", F_OK, AT_EACCESS)) {
		*folder = take_fd(&mounted);
		return NULL;
	}
	if (errno == EACCES)
		return error_fix(error_os(EACCES, "cannot read %s", path),
				 "run lbrtrace with sudo, or mount tracefs with access for this user");
	*folder = *host->root ? -1 : mount_privately("tracefs");
	if (*folder >= 0)
		return NULL;
	return error_fix(error_new("tracefs is not mounted"), "mount it: mount -t tracefs tracefs %s", path);
}
