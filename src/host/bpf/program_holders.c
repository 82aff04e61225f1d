#include "host/bpf/program_holders.h"

#include <bpf/bpf.h>
#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/file.h"
#include "host/features.h"
#include "host/user/processes.h"

/* The fdinfo of both programs and links has this line. 0 for any other descriptor, or one closed meanwhile. */
static uint32_t fdinfo_program_id(const char *path)
{
	static const char key[] = "\nprog_id:";
	cleanup_buffer struct buffer text = { 0 };
	const char *line;

	error_free(file_read(path, &text));
	line = strstr(buffer_text(&text), key);
	return line ? strtoul(line + strlen(key), NULL, 10) : 0;
}

struct error *programs_held_by(struct host *host, uint32_t pid, u64_vec *ids)
{
	cleanup_free char *path_in_proc = process_file(host, (pid_t)pid, "fdinfo");
	cleanup_free char *folder = path_in_proc ? host_path(host, "%s", path_in_proc) : NULL;
	cleanup_vec u64_vec found = { 0 };
	DIR *listing = folder ? opendir(folder) : NULL;

	if (!folder || (!listing && errno == ENOENT))
		return error_new("no process has pid %" PRIu32, pid);
	if (!listing)
		return explain_denial(host, error_os(errno, "cannot read %s", folder));
	for (const struct dirent *file; (file = readdir(listing));) {
		cleanup_free char *path = xasprintf("%s/%s", folder, file->d_name);
		uint32_t id = file->d_name[0] == '.' ? 0 : fdinfo_program_id(path);

		if (id)
			vec_push(&found, id);
	}
	closedir(listing);
	vec_sort(&found, compare_u64);
	vec_each (id, &found)
		if (id == found.items || *id != id[-1])
			vec_push(ids, *id);
	return NULL;
}

struct error *program_pinned_at(struct host *host, const char *path, uint32_t *id)
{
	static const char fix[] = "'bpftool prog show --bpffs' lists the pinned programs";
	cleanup_free char *fdinfo = NULL;
	cleanup_close int fd = -1;
	struct statfs mount;

	if (statfs(path, &mount))
		return error_fix(error_os(errno, "cannot open the pin %s", path), fix);
	/* The kernel would refuse an ordinary file with a misleading EACCES. */
	if (mount.f_type != BPF_FS_MAGIC)
		return error_fix(error_new("%s is not in a BPF file system", path), fix);
	fd = bpf_obj_get(path);
	if (fd == -EACCES && !access(path, R_OK | W_OK))
		return error_fix(error_new("%s is not a pinned BPF program or link", path), fix);
	if (fd < 0)
		return explain_denial(host, error_os(-fd, "cannot open the pin %s", path));
	fdinfo = xasprintf("/proc/self/fdinfo/%d", fd);
	*id = fdinfo_program_id(fdinfo);
	return *id ? NULL : error_fix(error_new("what is pinned at %s holds no BPF program", path), fix);
}
