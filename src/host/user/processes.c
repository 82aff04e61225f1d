#include "host/user/processes.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "host/host.h"
#include "host/kernel/mounts.h"

#define FIRST_PID_NAMESPACE 0xeffffffc
/* Since Linux 6.9. */
#define PIDFD_OF_THREAD O_EXCL

struct error *own_pid_namespace(uint64_t *inode)
{
	struct stat status;

	if (stat("/proc/self/ns/pid", &status)) {
		cleanup_close int proc = mount_privately("proc");

		if (proc < 0 && access("/proc/self", F_OK))
			return error_fix(error_new("cannot tell the pid namespace: /proc does not show this process"),
					 PROC_MOUNT_FIX);
		/* The kernel was built without pid namespaces. */
		if (proc < 0 || fstatat(proc, "self/ns/pid", &status, 0))
			status.st_ino = FIRST_PID_NAMESPACE;
	}
	*inode = status.st_ino == FIRST_PID_NAMESPACE ? 0 : status.st_ino;
	return NULL;
}

/* How many namespaces lbrtrace's lies below that of /proc; -1 if it is not below it at all. */
static int depth_below_proc(const struct host *host)
{
	cleanup_free char *ids = host_field(host, "/proc/self/status", "NSpid");
	int depth = 0;

	if (!ids)
		return *host->root || !access("/proc/self", F_OK) ? 0 : -1;
	for (const char *tab = ids; (tab = strchr(tab, '\t')); tab++)
		depth++;
	return depth;
}

/* 0 or less if there is none. */
static long number_in_proc(const struct host *host, int depth, pid_t pid)
{
	cleanup_close int fd = -1;
	cleanup_free char *path = NULL;
	cleanup_free char *number = NULL;

	if (depth <= 0)
		return depth ? 0 : pid;
	fd = (int)syscall(SYS_pidfd_open, pid, 0);
	if (fd < 0)
		fd = (int)syscall(SYS_pidfd_open, pid, PIDFD_OF_THREAD);
	path = xasprintf("/proc/self/fdinfo/%d", fd);
	number = host_field(host, path, "Pid");
	return number ? strtol(number, NULL, 10) : 0;
}

char *process_file(const struct host *host, pid_t pid, const char *name)
{
	long number = number_in_proc(host, depth_below_proc(host), pid);

	return number > 0 ? xasprintf("/proc/%ld/%s", number, name) : NULL;
}

/* The id that a task of /proc has `depth` namespaces further down, or 0. */
static pid_t id_at_depth(const struct host *host, int depth, long number)
{
	cleanup_free char *path = xasprintf("/proc/%ld/status", number);
	cleanup_free char *ids = depth ? host_field(host, path, "NSpid") : NULL;
	char *rest = ids;

	for (int level = 0; level <= depth && depth; level++)
		number = rest ? strtol(rest, &rest, 10) : 0;
	return (pid_t)number;
}

/* A neighbouring namespace uses the same ids for other processes, so `checks` translates each one back. */
static void list_tasks(const struct host *host, const char *folder, bool checks, u64_vec *ids)
{
	cleanup_free char *path = host_path(host, "%s", folder);
	int depth = depth_below_proc(host);
	DIR *listing = depth < 0 ? NULL : opendir(path);

	if (!listing)
		return;
	for (const struct dirent *entry; (entry = readdir(listing));) {
		long number = strtol(entry->d_name, NULL, 10);
		pid_t id = number ? id_at_depth(host, depth, number) : 0;

		if (id && (!checks || number_in_proc(host, depth, id) == number))
			vec_push(ids, id);
	}
	closedir(listing);
}

void processes_list(const struct host *host, u64_vec *pids)
{
	list_tasks(host, "/proc", true, pids);
}

void process_threads(const struct host *host, pid_t pid, u64_vec *tids)
{
	cleanup_free char *status = process_file(host, pid, "status");
	cleanup_free char *threads = process_file(host, pid, "task");
	cleanup_free char *process = status ? host_field(host, status, "Tgid") : NULL;
	cleanup_free char *thread = status ? host_field(host, status, "Pid") : NULL;

	if (threads && process && thread && !strcmp(process, thread))
		list_tasks(host, threads, false, tids);
}
