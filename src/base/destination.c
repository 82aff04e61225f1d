#include "base/destination.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

#define LINKS_MAX 40
#define TEMPORARY_PREFIX "%.200s.lbrtrace-"
#define LOOK (O_PATH | O_CLOEXEC)
#define WRITE (O_WRONLY | O_CLOEXEC | O_NOCTTY)

struct walk {
	struct destination *at;
	char *rest; /* of the path */
	unsigned int links;
};

static struct error *os_error(const struct destination *destination, int code)
{
	return error_os(code, "cannot write to %s", destination->path);
}

static struct error *refuse(const struct destination *destination, const char *what)
{
	return error_fix(error_new("will not write to %s: '%s' is %s, in a folder where anyone could have planted it",
				   destination->path, destination->name, what),
			 "remove it, or give a path in a folder of your own");
}

static bool is_stranger(uid_t owner)
{
	const char *sudoer = geteuid() ? NULL : getenv("SUDO_UID");

	return owner && owner != geteuid() && !(sudoer && owner == strtoul(sudoer, NULL, 10));
}

/* Anyone can write to it, or it is a stranger's and lies below such a folder, so that it may be planted itself. */
static bool is_exposed(int folder)
{
	cleanup_close int above = -1;
	struct stat status, below;

	if (fstat(folder, &status) || status.st_mode & S_IWOTH)
		return true;
	if (!is_stranger(status.st_uid))
		return false;
	do {
		cleanup_close int previous = above;

		below = status;
		above = openat(previous < 0 ? folder : previous, "..", LOOK);
		if (above < 0 || fstat(above, &status) || status.st_mode & S_IWOTH)
			return true;
	} while (!same_inode(&status, &below));
	return false;
}

/* Without the sticky bit, or in a stranger's folder, even a link of one's own can be given another name. */
static bool keeps_names(int folder)
{
	struct stat status;

	return !fstat(folder, &status) && status.st_mode & S_ISVTX && !is_stranger(status.st_uid);
}

/* Such a link stands for an open file or a process, and its text need not be a path. */
static bool is_in_proc(int folder)
{
	struct statfs system;

	return !fstatfs(folder, &system) && system.f_type == PROC_SUPER_MAGIC;
}

static struct error *enter(struct destination *at, const char *name, int flags)
{
	int inner = openat(at->folder, name, LOOK | O_DIRECTORY | flags);

	if (inner < 0)
		return os_error(at, errno);
	close_indirect(&at->folder);
	at->folder = inner;
	return NULL;
}

static struct error *follow(struct walk *walk, int link)
{
	struct destination *at = walk->at;
	cleanup_free char *rest = take(walk->rest);
	char target[PATH_MAX];
	ssize_t length;

	if (is_exposed(at->folder) &&
	    (!*rest || is_stranger(at->status.st_uid) || at->status.st_nlink != 1 || !keeps_names(at->folder)))
		return refuse(at, "a symbolic link");
	if (++walk->links > LINKS_MAX)
		return os_error(at, ELOOP);
	length = readlinkat(link, "", target, sizeof(target));
	if (length <= 0)
		return os_error(at, length ? errno : ENOENT);
	walk->rest = xasprintf("%.*s%s", (int)length, target, rest);
	return *target == '/' ? enter(at, "/", 0) : NULL;
}

/* Takes one name off the rest, which becomes NULL after the last. */
static struct error *step(struct walk *walk)
{
	struct destination *at = walk->at;
	const char *name = walk->rest + strspn(walk->rest, "/"), *end = strchrnul(name, '/');
	cleanup_close int entry = -1;
	bool is_last = !*end;

	if (!*name)
		return os_error(at, EISDIR);
	free(at->name);
	at->name = xstrndup(name, end - name);
	memmove(walk->rest, end, strlen(end) + 1);
	at->status = (struct stat){ 0 };
	entry = openat(at->folder, at->name, LOOK | O_NOFOLLOW);
	if (entry < 0 ? errno != ENOENT || !is_last : fstat(entry, &at->status))
		return os_error(at, errno);
	if (S_ISLNK(at->status.st_mode) && !is_in_proc(at->folder))
		return follow(walk, entry);
	if (!is_last)
		return enter(at, at->name, S_ISLNK(at->status.st_mode) ? 0 : O_NOFOLLOW);
	free(take(walk->rest));
	return S_ISDIR(at->status.st_mode) ? os_error(at, EISDIR) : NULL;
}

struct error *destination_find(struct destination *destination, const char *path)
{
	struct walk walk = { destination, xstrdup(path), 0 };
	struct error *error;

	*destination = (struct destination){ .path = path, .folder = open(*path == '/' ? "/" : ".", LOOK) };
	error = destination->folder < 0 ? os_error(destination, errno) : NULL;
	while (!error && walk.rest)
		error = step(&walk);
	free(walk.rest);
	return error;
}

/* What was opened must be what was judged, and must have had no other name while it had this one. */
static bool is_unchanged(const struct destination *destination, int fd)
{
	struct stat opened, named;

	return !fstat(fd, &opened) && same_inode(&opened, &destination->status) &&
	       opened.st_uid == destination->status.st_uid &&
	       !fstatat(destination->folder, destination->name, &named, AT_SYMLINK_NOFOLLOW) &&
	       same_inode(&opened, &named) && named.st_nlink == 1;
}

static struct error *open_exposed(const struct destination *destination, int *fd)
{
	const struct stat *status = &destination->status;
	cleanup_close int opened = -1;

	if (is_stranger(status->st_uid))
		return refuse(destination, S_ISFIFO(status->st_mode) ? "another user's FIFO" : "another user's file");
	if (status->st_nlink > 1)
		return refuse(destination, "a hard link");
	/* A FIFO that has taken the file's place must not hold up the open. */
	opened = openat(destination->folder, destination->name,
			WRITE | O_NOFOLLOW | (S_ISFIFO(status->st_mode) ? 0 : O_NONBLOCK));
	if (opened < 0 || fcntl(opened, F_SETFL, 0))
		return os_error(destination, errno);
	if (!is_unchanged(destination, opened))
		return refuse(destination, "being replaced");
	*fd = take_fd(&opened);
	return NULL;
}

struct error *destination_open(const struct destination *destination, int *fd)
{
	mode_t mode = destination->status.st_mode;
	int flags = !mode ? O_CREAT | O_EXCL : S_ISLNK(mode) ? 0 : O_NOFOLLOW;

	if (flags == O_NOFOLLOW && is_exposed(destination->folder))
		return open_exposed(destination, fd);
	*fd = openat(destination->folder, destination->name, WRITE | flags, 0666);
	return *fd < 0 ? os_error(destination, errno) : NULL;
}

struct error *destination_create_beside(const struct destination *destination, mode_t mode, char **name, int *fd)
{
	cleanup_free char *candidate = NULL;
	unsigned long long random;

	if (getrandom(&random, sizeof(random), GRND_INSECURE) != sizeof(random))
		return os_error(destination, errno);
	candidate = xasprintf(TEMPORARY_PREFIX "%016llx", destination->name, random);
	*fd = openat(destination->folder, candidate, O_RDWR | O_CLOEXEC | O_CREAT | O_EXCL, mode);
	if (*fd < 0)
		return error_os(errno, "cannot create %s", destination->path);
	/* The lock ends with the process, and so tells a sweep whose file this is. */
	(void)flock(*fd, LOCK_EX);
	*name = take(candidate);
	return NULL;
}

/* An empty one may be about to be locked. */
static bool is_abandoned(int folder, const char *name)
{
	cleanup_close int fd = openat(folder, name, O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
	struct stat status;

	return fd >= 0 && !fstat(fd, &status) && S_ISREG(status.st_mode) && status.st_uid == geteuid() &&
	       status.st_size && !flock(fd, LOCK_EX | LOCK_NB);
}

void destination_sweep(const struct destination *destination, const struct log *log)
{
	cleanup_free char *prefix = xasprintf(TEMPORARY_PREFIX, destination->name);
	struct dirent **entries = NULL;
	int count = scandirat(destination->folder, ".", &entries, NULL, NULL);

	for (int i = 0; i < count; i++) {
		const char *name = entries[i]->d_name;

		if (starts_with(name, prefix) && is_abandoned(destination->folder, name) &&
		    !unlinkat(destination->folder, name, 0))
			log_notice(log, "removed the unfinished file that a killed run had left (%s)", name);
		free(entries[i]);
	}
	free(entries);
}

void destination_close(struct destination *destination)
{
	if (destination->path)
		close_indirect(&destination->folder);
	free(destination->name);
	*destination = (struct destination){ 0 };
}
